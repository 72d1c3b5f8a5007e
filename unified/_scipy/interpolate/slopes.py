"""The slopes that each kind of cubic spline has at its knots.

All take the `widths` of the intervals and the slopes of the `chords` over them, along axis 0.
"""

from typing import TypeAlias

import unified as un
from unified._scipy.linalg.banded import solve_banded
from unified._tensor.tensor import Tensor

# The order and value of a derivative at one end, or None for "not-a-knot".
End: TypeAlias = tuple[int, Tensor] | None

_NEGLIGIBLE_WEIGHT = 1e-9  # relative to the largest, as in SciPy


def smoothest(widths: Tensor, chords: Tensor, first: End, last: End) -> Tensor:
    """Return the slopes that make the second derivative continuous."""
    if len(chords) == 1:
        first, last = first or (1, chords[0]), last or (1, chords[0])
    is_parabola = len(chords) == 2 and first is None and last is None
    own0, next0, side0 = _end_row(widths, chords, first, -1, is_parabola)
    own1, next1, side1 = _end_row(widths[:-3:-1], chords[:-3:-1], last, 1, is_parabola)
    before, after, sides = _inner_rows(widths[:-1], widths[1:], chords[:-1], chords[1:])
    sides = un.concat([side0[None], sides, side1[None]])
    diagonals = [(0.0, next0, after), (own0, un.full_like(after, 2), own1), (before, next1, 0.0)]
    bands = un.stack([un.concat(pieces, None) for pieces in diagonals])
    columns = un.reshape(sides, (len(sides), sides[0].size))
    return un.reshape(solve_banded((1, 1), bands, columns, check_finite=False), sides.shape)


def periodic(widths: Tensor, chords: Tensor) -> Tensor:
    """Return the slopes of the smoothest spline whose two ends join smoothly too."""
    level, tilted = (1, un.zeros(())), (1, un.ones(()))
    clamped = smoothest(widths, chords, level, level)
    response = smoothest(widths, un.zeros_like(widths), tilted, tilted)  # to the slope at the ends
    before, after, side = _inner_rows(widths[-1], widths[0], chords[-1], chords[0])
    lack = side - before * clamped[-2] - after * clamped[1]
    return clamped + response * (lack / (2 + before * response[-2] + after * response[1]))


def monotone(widths: Tensor, chords: Tensor) -> Tensor:
    """Return the slopes of Fritsch and Butland: harmonic means, or 0 at turns and flats."""
    if len(chords) == 1:
        return un.concat([chords, chords])
    goes_on = un.sign(chords[:-1]) * un.sign(chords[1:]) > 0
    left, right = un.where(goes_on, chords[:-1], 1), un.where(goes_on, chords[1:], 1)
    share = (widths[:-1] + 2 * widths[1:]) / (3 * (widths[:-1] + widths[1:]))
    inner = un.where(goes_on, left * (right / (share * right + (1 - share) * left)), 0)
    ends = _monotone_end(widths, chords), _monotone_end(widths[:-3:-1], chords[:-3:-1])
    return un.concat([ends[0][None], inner, ends[1][None]])


def akima(chords: Tensor, *, is_modified: bool) -> Tensor:
    """Return means of the chords beside each knot, each weighted by the unrest on the far side."""
    if len(chords) == 1:
        return un.concat([chords, chords])
    for _ in range(2):
        chords = un.concat([2 * chords[:1] - chords[1:2], chords, 2 * chords[-1:] - chords[-2:-1]])
    unrest = un.abs(un.diff(chords, axis=0))
    if is_modified:
        unrest = unrest + un.abs(chords[1:] + chords[:-1]) / 2
    total = unrest[:-2] + unrest[2:]
    is_defined = total > _NEGLIGIBLE_WEIGHT * (un.max(total) if total.size else 0)
    share = unrest[:-2] / un.where(is_defined, total, 1)
    weighted = chords[1:-2] + share * (chords[2:-1] - chords[1:-2])
    return un.where(is_defined, weighted, (chords[:-3] + chords[3:]) / 2)


def _inner_rows(
    width0: Tensor, width1: Tensor, chord0: Tensor, chord1: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the terms of `before * s[i - 1] + 2 * s[i] + after * s[i + 1] == side`."""
    before, after = width1 / (width0 + width1), width0 / (width0 + width1)
    return before, after, 3 * (before * chord0 + after * chord1)


def _end_row(
    widths: Tensor, chords: Tensor, end: End, outward: int, is_parabola: bool
) -> tuple[Tensor | float, float, Tensor]:
    """Return the terms of `own * s[0] + next * s[1] == side`, counting from that end."""
    if is_parabola:
        return 1.0, 1.0, 2 * chords[0]
    if end is None:
        near, far = (widths[i] / (widths[0] + widths[1]) for i in (0, 1))
        return far, 1.0, (near + 2) * far * chords[0] + near * near * chords[1]
    order, value = end
    if order == 1:
        return 1.0, 0.0, un.broadcast_to(value, chords.shape[1:])
    return 2.0, 1.0, 3 * chords[0] + outward * value * widths[0] / 2


def _monotone_end(widths: Tensor, chords: Tensor) -> Tensor:
    near, far = chords[0], chords[1]
    slope = near + (near - far) * (widths[0] / (widths[0] + widths[1]))
    overshoots = (un.sign(near) != un.sign(far)) & (un.abs(slope) > 3 * un.abs(near))
    return un.where(un.sign(slope) != un.sign(near), 0, un.where(overshoots, 3 * near, slope))
