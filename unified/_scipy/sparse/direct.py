"""Solving by an LU factorisation. The gradient solves with the adjoint, by the same factors."""

from collections.abc import Callable
from typing import Any

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._errors import ArgumentError, BackendError
from unified._interface.dtypes import Array
from unified._scipy.host import scipy_op
from unified._scipy.options import refuse_options
from unified._scipy.sparse.entries import Entries
from unified._scipy.sparse.factors import Factors, factors_of
from unified._scipy.sparse.matrix import from_entries, is_sparse_array, issparse
from unified._scipy.sparse.products import outer_at
from unified._scipy.sparse.sources import from_dense
from unified._scipy.sparse.systems import right_side, solver_dtype, square
from unified._tensor.tensor import Tensor

_ORDERINGS = (None, "NATURAL", "MMD_ATA", "MMD_AT_PLUS_A", "COLAMD")


def spsolve(A: Any, b: Any, permc_spec: str | None = None, use_umfpack: bool = True) -> Any:
    """Return `x` with `A @ x == b`; for a singular `A`, NaN with a `MatrixRankWarning`."""
    a = square("spsolve", "A", A)
    dense = right_side("spsolve", a, b.toarray() if issparse(b) else b)
    if dense.shape[1:] == (1,):
        dense = dense[:, 0]
    x = _solved(a, dense, adjoint=False, raises=False, options=_options("spsolve", permc_spec))
    if issparse(b) and x.ndim == 2:
        return from_entries(
            from_dense("spsolve", x).merged(a.compressed_format), not is_sparse_array(b)
        )
    return x


def splu(
    A: Any,
    permc_spec: str | None = None,
    diag_pivot_thresh: float | None = None,
    relax: int | None = None,
    panel_size: int | None = None,
    options: Any = None,
) -> "SuperLU":
    """Return a factorisation that has a method `solve`; an exactly singular `A` is an error."""
    refuse_options("splu", options=options or None)
    chosen = _options(
        "splu", permc_spec, diag_pivot_thresh=diag_pivot_thresh, relax=relax, panel_size=panel_size
    )
    return SuperLU(square("splu", "A", A), chosen)


def factorized(A: Any) -> Callable[..., Tensor]:
    """Return a function that solves `A @ x == b` for any `b`, with one factorisation."""
    return SuperLU(square("factorized", "A", A), ()).solve


class SuperLU:
    """A factorised matrix."""

    def __init__(self, a: Entries, options: tuple[Any, ...]) -> None:
        pattern, data = a.pattern, un.astype(a.data, solver_dtype(a.data)).copy()
        self.shape = pattern.shape
        self._entries, self._options = Entries(pattern, data), options
        if is_known(data):  # then fail now, as SciPy does, and keep the factors from being dropped
            self._held = factors_of(data.numpy(), pattern.row, pattern.col, self.shape[0], options)
            _refuse_singular(self._held)

    def solve(self, rhs: Any, trans: str = "N") -> Tensor:
        """Solve with the matrix ("N"), its transpose ("T") or its conjugate transpose ("H")."""
        if trans not in ("N", "T", "H"):
            raise ArgumentError(f"splu.solve: expected 'N', 'T' or 'H' as trans; got {trans!r}.")
        b = right_side("splu.solve", self._entries, rhs)
        if trans == "T":
            return un.conj(self.solve(un.conj(b), "H"))
        return _solved(self._entries, b, adjoint=trans == "H", raises=True, options=self._options)


def _options(op: str, permc_spec: str | None, **others: Any) -> tuple[Any, ...]:
    ordering = permc_spec.upper() if isinstance(permc_spec, str) else permc_spec
    if ordering not in _ORDERINGS:
        raise ArgumentError(
            f"{op}: expected one of {_ORDERINGS} as permc_spec; got {permc_spec!r}."
        )
    return tuple(item for item in {"permc_spec": ordering, **others}.items() if item[1] is not None)


def _solved(a: Entries, b: Tensor, **attrs: Any) -> Tensor:
    dtype = solver_dtype(a.data, b)
    data, b = un.astype(a.data, dtype), un.astype(b, dtype)
    return _solve(data, b, a.pattern.row, a.pattern.col, masks=False, **attrs)  # type: ignore[no-any-return]


def _refuse_singular(factors: Factors) -> None:
    if factors.is_singular:
        raise BackendError("splu: the factor is exactly singular, so the matrix has no inverse.")


def _kernel(
    data: Array,
    b: Array,
    row: Array,
    col: Array,
    *,
    adjoint: bool,
    raises: bool,
    masks: bool,
    options: tuple[Any, ...],
) -> Array:
    if not b.size or (masks and not b.any()):
        return np.zeros_like(b)
    factors = factors_of(data, row, col, len(b), options)
    if raises:
        _refuse_singular(factors)
    x = factors.solve(b, adjoint)
    return np.where(b.any(axis=0), x, 0) if masks else x


def _rule(op: un.ForwardOperation) -> un.Backward:
    (data, _, row, col), is_adjoint = op.inputs, op.attrs["adjoint"]
    attrs = {**op.attrs, "adjoint": not is_adjoint, "masks": True}
    if 0 in op.skip_input_indices:
        return lambda g: [None, _solve(data, g, row, col, **attrs), None, None]
    (x,) = op.outputs

    def backward(g: Tensor) -> list[Tensor | None]:
        for_b = _solve(data, g, row, col, **attrs)
        left, right = (x, for_b) if is_adjoint else (for_b, x)
        return [outer_at(-left, un.conj(right), row, col), for_b, None, None]

    return backward


_solve = scipy_op("sparse.solve", _kernel, _rule, lambda data, b, row, col, **attrs: b)
