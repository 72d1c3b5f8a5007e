"""The gaps between eigenvalues or singular values, and when one counts as zero."""

from unified._errors import ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import float_info
from unified._interface.promotion import FULL_FLOAT
from unified._interface.spec import Shaped
from unified._interface.traits import stacked
from unified._ops.arithmetic import maximum
from unified._ops.comparison import where
from unified._ops.linalg.structure import diagonal
from unified._ops.reductions import max
from unified._ops.sizes import never_empty
from unified._primitives.linalg import square_rule
from unified._primitives.primitive import common_dtype
from unified._tensor.composition import composition
from unified._tensor.dispatch import apply
from unified._tensor.tensor import Tensor

# Up to 300 rows, LAPACK was seen to split equal singular values by 12 epsilons of the largest one,
# and equal eigenvalues by 32.
_ROUNDING_EPSILONS = 16
_TIE_EPSILONS = 64


def is_negligible(x: Tensor, scale: Tensor, epsilons: int = _ROUNDING_EPSILONS) -> Tensor:
    """Tell where `x` is no more than the rounding in a factorisation of something of `scale`."""
    return abs(x) <= epsilons * float(float_info(scale.dtype).eps) * scale


def gaps_between(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """Return `right[j, j] - left[i, i]` for each i and j, and whether that is a tie."""
    p, q = diagonal(left)[..., :, None], diagonal(right)[..., None, :]
    gaps = q - p
    if not gaps.size:
        return gaps, gaps == 0
    largest = max(never_empty(maximum(abs(p), abs(q)), (-2, -1), 0), (-2, -1), keepdims=True)
    return gaps, is_negligible(gaps, largest, _TIE_EPSILONS)


def divide_by_gaps(x: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Solve `y @ right - left @ y = x` for diagonal matrices, with `y` being 0 at ties.

    Elements that join equal values of `left` or `right` are 0 but need not stay so, and get a
    gradient. That is what keeps higher derivatives of eigenvectors right beside repeated values.
    """
    return apply(_divide_by_gaps, x, left, right)


@stacked(arity=3)
def _gaps_rule(op: Definition, x: Shaped, left: Shaped, right: Shaped) -> Result:
    if not x.shape == left.shape == right.shape:
        raise ShapeError(
            f"{op.name}: expected one shape; got {x.shape}, {left.shape} and {right.shape}."
        )
    return square_rule(op, x)[0], common_dtype(op, x, left, right)


@composition(_gaps_rule, FULL_FLOAT)
def _divide_by_gaps(x: Tensor, left: Tensor, right: Tensor) -> Tensor:
    gaps, is_tied = gaps_between(left, right)
    return where(is_tied, 0, x / where(is_tied, 1, gaps))
