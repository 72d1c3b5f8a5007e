"""Functions of general square matrices."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

import unified as un
from unified._autodiff.registry import Backward, ForwardOperation
from unified._interface.dtypes import Array
from unified._interface.spec import TensorSpec
from unified._ops.complex_numbers import adjoint
from unified._scipy.host import scipy_op
from unified._scipy.linalg.arguments import square
from unified._scipy.linalg.equations import sylvester
from unified._scipy.linalg.failures import spared, surely
from unified._scipy.linalg.frechet import derivative_rule, full_expm
from unified._scipy.options import lacks
from unified._tensor.tensor import Tensor, TensorLike

_CLOSE = 1e-2  # a gap on the diagonal at which SciPy's triangular `expm` loses two digits


def expm(A: TensorLike) -> Tensor:
    """Return the matrix exponential."""
    result: Tensor = _expm(square("expm", A))
    return result


def sinm(A: TensorLike) -> Tensor:
    """Return the matrix sine."""
    a = square("sinm", A)
    return -0.5j * (expm(1j * a) - expm(-1j * a)) if _is_complex(a) else un.imag(expm(1j * a))


def cosm(A: TensorLike) -> Tensor:
    """Return the matrix cosine."""
    a = square("cosm", A)
    return 0.5 * (expm(1j * a) + expm(-1j * a)) if _is_complex(a) else un.real(expm(1j * a))


def logm(A: TensorLike, disp: bool = True) -> Tensor:
    """Return the principal logarithm; compiled or mapped, NaN if only the result is complex."""
    return _principal("logm", _logm, A, disp)


def sqrtm(A: TensorLike, disp: bool = True, blocksize: int = 64) -> Tensor:
    """Return the principal square root; compiled or mapped, NaN if only the result is complex."""
    return _principal("sqrtm", _sqrtm, A, disp)


def _is_complex(a: Tensor) -> bool:
    return a.dtype.kind == "c"


def _principal(op: str, run: Callable[..., Tensor], matrices: TensorLike, disp: bool) -> Tensor:
    if not disp:
        lacks(op, "disp=False")
    a = square(op, matrices)
    result = run(a, is_complex=_is_complex(a))
    if not _is_complex(a) and surely(lambda: un.any(un.isnan(result)) & un.all(un.isfinite(a))):
        return run(a, is_complex=True)
    return result


def _principal_spec(a: TensorSpec, *, is_complex: bool) -> TensorSpec:
    return TensorSpec(a.shape, np.result_type(a.dtype, np.complex64) if is_complex else a.dtype)


def _principal_kernel(f: Callable[[Array], Any], a: Array, *, is_complex: bool) -> Array:
    """A real matrix goes in as one: made complex, rounding would choose its side of the cut."""
    result = np.full(a.shape, np.nan, np.result_type(a, np.complex64) if is_complex else a.dtype)
    for index in np.ndindex(a.shape[:-2]) if a.size else ():
        if np.isfinite(a[index]).all():
            found = f(a[index].astype(np.result_type(a, np.float64)))
            if is_complex or not found.imag.any():
                result[index] = found if is_complex else found.real
    return result


def _expm_kernel(a: Array) -> Array:
    is_finite = np.asarray(np.isfinite(a).all((-2, -1), keepdims=True))
    found = scipy.linalg.expm(np.where(is_finite, a, 0))
    gaps = abs(np.diff(np.linalg.diagonal(a)))
    is_triangular = np.tril(a, -1).any((-2, -1)) != np.triu(a, 1).any((-2, -1))
    cancels = is_triangular & ((gaps > 0) & (gaps < _CLOSE)).any(-1) & is_finite[..., 0, 0]
    for index in map(tuple, np.argwhere(cancels)):
        found[index] = full_expm(a[index])
    return np.where(is_finite, found, np.nan).astype(a.dtype)


def _sqrtm_rule(op: ForwardOperation) -> Backward:
    (root,) = op.outputs
    return lambda g: spared(g, sylvester(adjoint(root), adjoint(root), g))


_expm = scipy_op("linalg.expm", _expm_kernel, derivative_rule("expm"), takes_batches=True)
_logm = scipy_op(
    "linalg.logm",
    partial(_principal_kernel, scipy.linalg.logm),
    derivative_rule("logm"),
    _principal_spec,
    takes_batches=True,
)
_sqrtm = scipy_op(
    "linalg.sqrtm",
    partial(_principal_kernel, scipy.linalg.sqrtm),
    _sqrtm_rule,
    _principal_spec,
    takes_batches=True,
)
