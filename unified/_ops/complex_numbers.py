"""The parts of complex numbers. A real number is its own real part, and its own conjugate."""

from unified._interface.dtypes import DType
from unified._interface.promotion import BOOL_AS_INT
from unified._interface.traits import Linear, Traits
from unified._ops.creation import zeros_like
from unified._ops.manipulation import matrix_transpose
from unified._primitives import elementwise as primitive
from unified._primitives.elementwise import unary_rule
from unified._primitives.layout import PERMUTE_DIMS
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, copy
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def real(x: TensorLike, /) -> Tensor:
    """Return the real part."""
    x = as_tensor("real", x)
    return apply(primitive.REAL, x) if x.dtype.kind == "c" else copy(x)


@planned
def imag(x: TensorLike, /) -> Tensor:
    """Return the imaginary part, which for a real number is 0."""
    x = as_tensor("imag", x)
    return apply(primitive.IMAG, x) if x.dtype.kind == "c" else zeros_like(x)


def conj(x: TensorLike, /) -> Tensor:
    """Return the complex conjugate, which for a real number is the number."""
    return apply(_conj, x)


def from_parts(real: TensorLike, imag: TensorLike, /) -> Tensor:
    """Return `real + 1j * imag`, without the NaN that this makes of an infinite part."""
    return apply(primitive.COMPLEX, real, imag)


def conjugated(x: Tensor) -> Tensor:
    """Return `conj(x)`, but for a real tensor that very tensor, at no cost."""
    return conj(x) if x._handle.dtype.kind == "c" else x


@planned
def adjoint(x: Tensor) -> Tensor:
    """Return the conjugate transpose of a stack of matrices."""
    if len(x._handle.shape) == 2 and x._handle.dtype.kind != "c":  # twice in each layer's gradient
        return apply(PERMUTE_DIMS, x, axes=(1, 0))
    return conjugated(matrix_transpose(x))


def squared_magnitude(x: Tensor) -> Tensor:
    """Return `abs(x) ** 2`, in a form that is smooth at 0."""
    return real(x) ** 2 + imag(x) ** 2 if x.dtype.kind == "c" else x**2


@composition(unary_rule, BOOL_AS_INT, Traits(linear=Linear.TOGETHER))
def _conj(x: Tensor) -> Tensor:
    return from_parts(real(x), -imag(x)) if x.dtype.kind == "c" else copy(x)


def as_gradient(gradient: Tensor, dtype: DType) -> Tensor:
    """Return the gradient for a value of `dtype`. A real value cannot move in an imaginary way."""
    return cast(real(gradient) if gradient.dtype.kind == "c" != dtype.kind else gradient, dtype)
