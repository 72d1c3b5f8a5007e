"""The derivatives of the determinant. None divides by it, so all hold at any rank."""

from itertools import combinations, permutations
from string import ascii_letters

from unified._errors import ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.promotion import FULL_FLOAT
from unified._interface.spec import Shaped
from unified._interface.traits import stacked
from unified._ops.comparison import where
from unified._ops.complex_numbers import adjoint, conjugated
from unified._ops.creation import arange, asarray, zeros_like
from unified._ops.einsum import einsum
from unified._ops.linalg.determinants import slogdet
from unified._ops.linalg.structure import diagonal_matrix
from unified._ops.manipulation import reshape
from unified._ops.reductions import max, sum
from unified._ops.transcendental import exp, log
from unified._primitives.linalg import SVD, square_rule
from unified._primitives.primitive import common_dtype
from unified._tensor.composition import composition
from unified._tensor.dispatch import apply, apply_many
from unified._tensor.tensor import Tensor


def cofactors(x: Tensor, *directions: Tensor) -> Tensor:
    """Return the matrix of cofactors, differentiated once along each of `directions`."""
    return apply(_cofactors, x, *directions)


def _sign(order: tuple[int, ...]) -> int:
    inversions = [pair for pair in combinations(order, 2) if pair[0] > pair[1]]
    return -1 if len(inversions) % 2 else 1


@stacked(arity=None)
def _cofactors_rule(op: Definition, x: Shaped, *directions: Shaped) -> Result:
    if any(direction.shape != x.shape for direction in directions):
        raise ShapeError(f"{op.name}: expected directions of the shape {x.shape}.")
    return square_rule(op, x)[0], common_dtype(op, x, *directions)


@composition(_cofactors_rule, FULL_FLOAT)
def _cofactors(x: Tensor, *directions: Tensor) -> Tensor:
    """In the bases of its singular vectors a matrix is diagonal, and its minors are products."""
    if not x.size or x.shape[-1] == len(directions):
        return zeros_like(x)
    # Without this, the decomposition would lose rows and columns that are far below the others.
    rows = _peaks(x, -1)
    columns = _peaks(x / rows, -2)
    u, s, vh = apply_many(SVD, x / rows / columns)
    log_scale = sum(log(rows[..., 0]) + log(columns[..., 0, :]), -1)
    products = _products_of_others(s, log_scale, 1 + len(directions))
    turned = [adjoint(u) @ (direction / rows / columns) @ adjoint(vh) for direction in directions]
    phase = (slogdet(u).sign * slogdet(vh).sign)[..., None, None]
    return phase * (conjugated(u) @ _minors(products, turned) @ conjugated(vh)) / rows / columns


def _peaks(x: Tensor, axis: int) -> Tensor:
    """Return the largest magnitude in each row or column; for one of zeros, that of the matrix."""
    peaks = max(abs(x), axis, keepdims=True)
    overall = max(peaks, (-2, -1), keepdims=True)
    return where(peaks > 0, peaks, where(overall > 0, overall, 1))


def _products_of_others(s: Tensor, log_scale: Tensor, count: int) -> Tensor:
    """Return the scaled products of `s` with `count` distinct elements left out, one axis for each.

    It goes by logarithms, since a partial product can overflow where the whole does not.
    """
    batch, size = s.shape[:-1], s.shape[-1]
    axes = [(size, *[1] * later) for later in range(count)]

    def without_chosen(terms: Tensor, offset: Tensor | int) -> Tensor:
        total = reshape(sum(terms, -1) + offset, (*batch, *[1] * count))
        for axis in axes:
            total = total - reshape(terms, (*batch, *[1] * (count - len(axis)), *axis))
        return total

    vanishes = without_chosen(where(s == 0, 1, 0), 0) > 0
    for first, second in combinations([reshape(arange(size), axis) for axis in axes], 2):
        vanishes = vanishes | (first == second)
    return where(vanishes, 0, exp(without_chosen(log(where(s == 0, 1, s)), log_scale)))


def _minors(products: Tensor, directions: list[Tensor]) -> Tensor:
    """Sum Leibniz's formula over the chosen rows: one for each direction, and one left open."""
    labels = ascii_letters[: 1 + len(directions)]
    total: Tensor | int = 0
    for order in permutations(range(len(labels))):
        result, *factors = [f"...{labels[i]}{labels[j]}" for i, j in enumerate(order)]
        operands = ",".join([f"...{labels}", *factors])
        if order[0] == 0:
            term = diagonal_matrix(einsum(f"{operands}->{result[:-1]}", products, *directions))
        else:
            term = einsum(f"{operands}->{result}", products, *directions)
        total = total + _sign(order) * term
    return asarray(total)
