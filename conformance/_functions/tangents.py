"""Holding forward mode against a gradient that has passed. PyTorch has a rule of its own for it."""

from collections.abc import Sequence

import numpy as np

import unified as un
from unified._interface.dtypes import Array, DType

from .. import _tolerances as tolerances
from .._dtypes import is_inexact, widest
from .._literals import literal
from .._problem import noise_like
from .._report import Mismatch
from .mismatch import with_example
from .plan import Call
from .subject import Subject

_SCRIPT = """\
import numpy as np
import unified as un

with un.backend({backend!r}):
    primals, tangents = {primals}, {tangents}
    found = [y for y in un.tree_leaves(un.jvp(fn, primals, tangents)[1]) if y.dtype.kind in "fcV"]
    slope = sum(np.vdot(w, y.numpy()).real for w, y in zip({weights}, found))
    assert abs(slope - {expected!r}) <= {tolerance:.2g}  # it is {found!r}"""


def check_tangents(name: str, subject: Subject, call: Call, dtype: DType) -> None:
    """Raise unless `<w, J v>` by forward mode equals `<J' w, v>`, if the function has that mode."""
    rng = np.random.default_rng(2)
    outputs = list(filter(is_inexact, subject.at(call.arrays)))
    directions, weights = (
        [np.asarray(noise_like(rng, x).round(2)).astype(x.dtype) for x in arrays]
        for arrays in (call.arrays, outputs)
    )
    with un.backend(subject.home):
        try:
            pushed = un.jvp(subject.outputs, call.arrays, directions)[1]
            forward = [y.numpy() for y in filter(is_inexact, pushed)]
            backward = [
                g.numpy() for g in subject.pullback(*map(un.asarray, [*call.arrays, *weights]))
            ]
        except un.UnifiedError:
            return
    with tolerances.silence():
        left, right = (
            [(widest(a).conj() * widest(b)).real for a, b in zip(*pair, strict=True)]
            for pair in ((weights, forward), (directions, backward))
        )
        found, expected = (float(sum(x.sum() for x in terms)) for terms in (left, right))
        size = sum(abs(widest(x)).sum() for x in (*left, *right, *outputs, *weights))
        tolerance = float(tolerances.epsilon(dtype) ** 0.4 * size)
    if abs(found - expected) > tolerance:
        error = Mismatch(
            f"check_function: the forward mode of {name} is wrong in {dtype}: along a direction it "
            f"gives the slope {found:.12g}, and the gradient gives {expected:.12g}.",
            subject.home.name,
        )
        example = _SCRIPT.format(
            backend=subject.home.name,
            primals=_listed(call.arrays),
            tangents=_listed(directions),
            weights=_listed(weights),
            expected=expected,
            tolerance=tolerance,
            found=found,
        )
        raise with_example(error, example)


def _listed(arrays: Sequence[Array]) -> str:
    return f"[{', '.join(map(literal, arrays))}]"
