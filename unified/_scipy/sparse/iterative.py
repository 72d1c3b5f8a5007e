"""Krylov solvers. They are differentiated at the solution, by a solve with the adjoint."""

import operator
from typing import Any

import numpy as np
import scipy.sparse.linalg

import unified as un
from unified._errors import ArgumentError, DomainError, ShapeError
from unified._interface.dtypes import Array
from unified._scipy.host import scipy_op
from unified._scipy.options import lacks, refuse_options
from unified._scipy.sparse.products import outer_at
from unified._scipy.sparse.systems import solver_dtype, square
from unified._tensor.conversion import as_number, as_tensor
from unified._tensor.tensor import Tensor

_SOLVERS: dict[str, Any] = {
    "cg": scipy.sparse.linalg.cg,
    "bicgstab": scipy.sparse.linalg.bicgstab,
    "gmres": scipy.sparse.linalg.gmres,
}


def cg(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: None = None,
) -> tuple[Tensor, Tensor]:
    """Solve a positive definite system; return `x`, and `info`, which is 0 if it converged."""
    refuse_options("cg", callback=callback)
    return _solved("cg", A, b, x0, M, rtol, atol, maxiter=maxiter)


def bicgstab(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: None = None,
) -> tuple[Tensor, Tensor]:
    """Solve a system by BiCGSTAB; return `x`, and `info`, which is 0 if it converged."""
    refuse_options("bicgstab", callback=callback)
    return _solved("bicgstab", A, b, x0, M, rtol, atol, maxiter=maxiter)


def gmres(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: None = None,
    callback_type: None = None,
) -> tuple[Tensor, Tensor]:
    """Solve a system by GMRES; return `x`, and `info`, which is 0 if it converged."""
    refuse_options("gmres", callback=callback, callback_type=callback_type)
    return _solved("gmres", A, b, x0, M, rtol, atol, maxiter=maxiter, restart=restart)


def _solved(
    method: str, A: Any, b: Any, x0: Any, M: Any, rtol: Any, atol: Any, **counts: Any
) -> tuple[Tensor, Tensor]:
    if isinstance(x0, str):
        lacks(method, f"x0={x0!r}")
    if any(hasattr(x, "matvec") for x in (A, M)):
        lacks(method, "a LinearOperator")
    rtol, atol = float(as_number(method, "rtol", rtol)), float(as_number(method, "atol", atol))
    counts = {name: operator.index(count) for name, count in counts.items() if count is not None}
    if min(rtol, atol) < 0 or min(counts.values(), default=1) < 1:
        raise DomainError(
            f"{method}: expected tolerances of 0 or more, and counts of 1 or more; got "
            f"{dict(rtol=rtol, atol=atol, **counts)}."
        )
    matrices = [square(method, "A", A)] + ([] if M is None else [square(method, "M", M)])
    shape, other = matrices[0].pattern.shape, matrices[-1].pattern.shape
    if other != shape:
        raise ShapeError(f"{method}: expected `M` of the shape {shape} of `A`; got {other}.")
    b = _vector(method, "b", b, shape[0])
    x0 = un.zeros_like(b) if x0 is None else _vector(method, "x0", x0, shape[0])
    dtype = solver_dtype(b, *[matrix.data for matrix in matrices])
    inputs: list[Any] = [un.astype(b, dtype), un.astype(x0, dtype)]
    for pattern, data in matrices:
        inputs += [un.astype(data, dtype), pattern.row, pattern.col]
    x, info = _iterate(*inputs, method=method, is_backward=False, rtol=rtol, atol=atol, **counts)
    return x, info


def _vector(op: str, name: str, value: Any, size: int) -> Tensor:
    vector = as_tensor(op, value)
    if vector.shape not in ((size,), (size, 1)):
        raise ShapeError(f"{op}: expected `{name}` of the shape ({size},); got {vector.shape}.")
    return un.reshape(vector, size)


def _kernel(
    b: Array, x0: Array, *parts: Array, method: str, is_backward: bool, **settings: Any
) -> tuple[Array, Any]:
    """`parts` are the values, rows and columns of the matrix, and then of any preconditioner."""
    if method not in _SOLVERS:
        raise ArgumentError(f"sparse.iterate: expected one of {list(_SOLVERS)}; got {method!r}.")
    if not b.size or (is_backward and not b.any()):
        return np.zeros_like(b), np.int64(0)
    if not (np.isfinite(b).all() and np.isfinite(parts[0]).all()):  # it would run to the limit
        return np.full_like(b, np.nan), np.int64(settings.get("maxiter", 10 * len(b)))
    a, *preconditioners = [
        scipy.sparse.csr_array((data, (row, col)), (len(b), len(b)))
        for data, row, col in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]
    # A cotangent may have any size, and SciPy's tests for a breakdown are absolute.
    scale = np.abs(b).max() if is_backward else 1
    x, info = _SOLVERS[method](a, b / scale, x0, M=next(iter(preconditioners), None), **settings)
    if info and is_backward:
        raise DomainError(
            f"{method}: the solve for the derivative did not converge to rtol={settings['rtol']:g} "
            f"(info={info}). Raise `maxiter` or `rtol`, give a preconditioner `M`, or use spsolve."
        )
    return (x * scale).astype(b.dtype, copy=False), np.int64(info)


def _rule(op: un.ForwardOperation) -> un.Backward:
    (_, _, *parts), x = op.inputs, op.outputs[0]
    # `atol` is in the units of the right side, which are not those of a cotangent.
    rtol = op.attrs["rtol"] or float(np.finfo(x.dtype).eps) ** 0.5
    attrs = {**op.attrs, "is_backward": True, "rtol": rtol, "atol": 0.0}
    needs_matrix = 2 not in op.skip_input_indices

    def backward(g: Tensor, _: Any) -> list[Tensor | None]:
        adjoints = []
        for data, row, col in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            adjoints += [un.conj(data), col, row]
        for_b, _ = _iterate(g, un.zeros(g.shape, dtype=g.dtype), *adjoints, **attrs)
        for_data = outer_at(-for_b, un.conj(x), *parts[1:3]) if needs_matrix else None
        # The solution depends neither on the start nor on the preconditioner.
        return [for_b, None, for_data, *[None] * (len(parts) - 1)]

    return backward


_iterate = scipy_op(
    "sparse.iterate", _kernel, _rule, lambda b, *others, **attrs: (b, un.TensorSpec((), un.int64))
)
