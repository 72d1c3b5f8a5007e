"""Factorisations and solvers, with NaN for all the results of a matrix that fails."""

from functools import partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from unified import TensorSpec
from unified.extend import host_backend

from ..callbacks import call_on_host
from .wrappers import Kernel

# On a CPU, jaxlib shares a stack that costs over 200,000 operations among XLA's threads, and blocks
# one of them until the rest are done. As many such calls at once as there are threads never end.
# This many elements times the longest side stay well below that cost.
_MAX_STACK_WORK = 2000


def or_nan(kernel: Kernel) -> Kernel:
    """Give NaN for each matrix that is not finite. LAPACK never sees one, since it could hang."""

    def guarded(a: Array, *others: Array, **attrs: Any) -> Any:
        is_finite = jnp.isfinite(a).all((-2, -1))
        identity = jnp.broadcast_to(jnp.eye(a.shape[-2], a.shape[-1], dtype=a.dtype), a.shape)
        finite = jnp.where(is_finite[..., None, None], a, identity)
        results = _without_deadlock(partial(kernel, **attrs), finite, *others)
        if isinstance(results, tuple):
            return tuple(_only_where(is_finite, result) for result in results)
        return _only_where(is_finite, results)

    return guarded


def _without_deadlock(kernel: Kernel, *stacks: Array) -> Any:
    """On a CPU, run `kernel` on a large stack one matrix at a time."""
    batch = stacks[0].shape[:-2]
    if prod(batch) < 2 or max(x.size * max(x.shape[-2:]) for x in stacks) <= _MAX_STACK_WORK:
        return kernel(*stacks)

    def one_by_one(*stacks: Array) -> Any:
        flat = [x.reshape(prod(batch), *x.shape[-2:]) for x in stacks]
        results = lax.map(lambda matrices: kernel(*matrices), flat)
        return jax.tree.map(lambda x: x.reshape(batch + x.shape[1:]), results)

    return lax.platform_dependent(*stacks, cpu=one_by_one, default=kernel)


def _only_where(is_good: Array, result: Array) -> Array:
    mask = lax.broadcast_in_dim(is_good, result.shape, range(is_good.ndim))
    return lax.select(mask, result, lax.full_like(result, np.nan))


def _diagonal(a: Array) -> Array:
    return a.diagonal(0, -2, -1)


def from_lower_triangle(kernel: Kernel) -> Kernel:
    guarded = or_nan(kernel)
    return lambda a: guarded(jnp.tril(a))


def eig(a: Array) -> Any:
    return lax.platform_dependent(a, cpu=_eig, cuda=_eig, rocm=_eig, default=_eig_on_host)


def _eig_on_host(a: Array) -> tuple[Array, Array]:
    """A TPU has no lowering. NumPy's kernel gives NaN where it fails, so there is no error."""
    dtype = np.result_type(a.dtype, np.complex64)
    outputs = [TensorSpec(a.shape[:-1], dtype), TensorSpec(a.shape, dtype)]
    (values, vectors), _ = call_on_host(host_backend().kernel_for("eig", "jax"), [a], {}, outputs)
    return values, vectors


def _eig(a: Array) -> tuple[Array, Array]:
    # The LAPACK that JAX calls scales a very large or small matrix, and does not undo it.
    limit = np.finfo(a.dtype).maxexp - 2
    peak = jnp.abs(a).max((-2, -1), initial=0)
    scale = jnp.ldexp(jnp.ones_like(peak), jnp.clip(jnp.frexp(peak)[1], -limit, limit))[..., None]
    values, vectors = lax.linalg.eig(a * (1 / scale)[..., None], compute_left_eigenvectors=False)
    return values * scale, vectors


def cholesky(a: Array) -> Array:
    factor = lax.linalg.cholesky(a, symmetrize_input=False)
    return _only_where(~jnp.isnan(factor).any((-2, -1)), factor)


def eigh(a: Array) -> tuple[Array, Array]:
    vectors, values = lax.linalg.eigh(a, lower=True, symmetrize_input=False)
    return values, vectors


def solve(a: Array, b: Array) -> Array:
    factors, _, order = lax.linalg.lu(a)
    rows = jnp.take_along_axis(b, order[..., None], -2)
    half = lax.linalg.triangular_solve(
        factors, rows, left_side=True, lower=True, unit_diagonal=True
    )
    return _substitute(factors, half, lower=False)


def solve_triangular(a: Array, b: Array, *, lower: bool) -> Any:
    return or_nan(_substitute)(jnp.tril(a) if lower else jnp.triu(a), b, lower=lower)


def _substitute(a: Array, b: Array, *, lower: bool) -> Array:
    x = lax.linalg.triangular_solve(a, b, left_side=True, lower=lower)
    is_regular = (_diagonal(a) != 0).all(-1)[..., None, None]
    return jnp.where(is_regular & jnp.isfinite(x).all(-2, keepdims=True), x, np.nan)


def _pivots(a: Array) -> Array:
    """Return numbers whose product is the determinant."""
    factors, swaps, _ = lax.linalg.lu(a)
    stays = swaps == lax.broadcasted_iota(swaps.dtype, swaps.shape, swaps.ndim - 1)
    return jnp.where(stays, _diagonal(factors), -_diagonal(factors))


def _signed_log(pivots: Array) -> tuple[Array, Array]:
    is_singular = (pivots == 0).any(-1)
    sign, log = jnp.sign(pivots).prod(-1), jnp.log(abs(pivots)).sum(-1)
    return jnp.where(is_singular, 0, sign), jnp.where(is_singular, -np.inf, log)


def det(a: Array) -> Array:
    """The plain product is the more exact, unless it leaves the range of floats on the way."""
    pivots = _pivots(a)
    product, (sign, log) = pivots.prod(-1), _signed_log(pivots)
    is_in_range = jnp.isfinite(product) & (product != 0)
    return jnp.where(is_in_range, product, sign * jnp.exp(log).astype(a.dtype))


KERNELS: dict[str, Kernel] = {
    "cholesky": from_lower_triangle(cholesky),
    "eigh": from_lower_triangle(eigh),
    "eigvalsh": from_lower_triangle(lambda a: eigh(a)[0]),
    "eig": or_nan(eig),
    "solve": or_nan(solve),
    "solve_triangular": solve_triangular,
    "det": or_nan(det),
    "slogdet": or_nan(lambda a: _signed_log(_pivots(a))),
    "qr": or_nan(lambda a, complete: tuple(lax.linalg.qr(a, full_matrices=complete))),
    "svd": or_nan(lambda a: tuple(lax.linalg.svd(a, full_matrices=False))),
    "svdvals": or_nan(lambda a: lax.linalg.svd(a, full_matrices=False, compute_uv=False)),
}
