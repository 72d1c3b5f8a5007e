"""The normal distribution of a vector."""

import math
from typing import Any

import unified as un
from unified._errors import ShapeError
from unified._ops.checks import ensure
from unified._scipy.options import refuse_options
from unified._scipy.stats.arguments import reals
from unified._scipy.stats.distribution import Named
from unified._scipy.stats.formulas import LOG_TWO_PI
from unified._support.source import at
from unified._tensor.tensor import Tensor, TensorLike

_OP = "stats.multivariate_normal"


class MultivariateNormal(Named):
    """The normal distribution of a vector. `cov` is a number, a diagonal or a lower triangle."""

    name = "multivariate_normal"

    def __call__(
        self,
        mean: TensorLike = None,
        cov: TensorLike = 1,
        allow_singular: bool = False,
        seed: Any = None,
        **options: Any,
    ) -> "FrozenNormal":
        """Return the distribution with its parameters fixed, and `cov` factorised."""
        refuse_options(_OP, **options)
        return FrozenNormal(mean, cov, allow_singular)

    def pdf(
        self,
        x: TensorLike,
        mean: TensorLike = None,
        cov: TensorLike = 1,
        allow_singular: bool = False,
    ) -> Tensor:
        """Return the density at each vector along the last axis, without the axes of size 1."""
        return FrozenNormal(mean, cov, allow_singular).pdf(x)

    def logpdf(
        self,
        x: TensorLike,
        mean: TensorLike = None,
        cov: TensorLike = 1,
        allow_singular: bool = False,
    ) -> Tensor:
        """Return the logarithm of `pdf`, which is -inf off the range of a singular `cov`."""
        return FrozenNormal(mean, cov, allow_singular).logpdf(x)

    def entropy(self, mean: TensorLike = None, cov: TensorLike = 1) -> Tensor:
        """Return the entropy, in nats; for a singular `cov`, that within its range."""
        return FrozenNormal(mean, cov, allow_singular=True).entropy()


class FrozenNormal(Named):
    """A normal distribution of a vector, with its parameters fixed."""

    name = "multivariate_normal"

    def __init__(self, mean: TensorLike, cov: Any, allow_singular: bool) -> None:
        cov = 1 if cov is None else getattr(cov, "covariance", cov)  # of SciPy's `Covariance`
        (centre, cov), self._dtype = reals(_OP, 0 if mean is None else mean, cov)
        if mean is None:
            centre = un.zeros(cov.shape[:1] if cov.ndim > 1 else 1, dtype=cov.dtype)
        self.dim = dim = centre.size
        if dim == 1 and cov.size == 1:
            centre, cov = un.reshape(centre, (1,)), un.reshape(cov, (1,))
        if centre.ndim != 1 or cov.shape not in [(), (dim,), (dim, dim)]:
            raise ShapeError(
                f"{_OP}: expected a vector `mean`, and for `cov` a number, a vector of that length "
                f"or a square matrix of it; got the shapes {centre.shape} and {cov.shape}.{at()}"
            )
        self.mean = centre
        self._cov = cov = un.broadcast_to(cov, (dim,)) if cov.ndim == 0 else cov
        self._rank: Any = dim
        self._null: _NullSpace | None = None
        if allow_singular:
            self._null = _NullSpace(self.cov)
            cov, self._rank = self._null.filled, dim - self._null.size
        self._root = un.linalg.cholesky(cov) if cov.ndim == 2 else un.sqrt(cov)
        pivots, variances = (x if x.ndim == 1 else un.linalg.diagonal(x) for x in (self._root, cov))
        ensure(  # rounding may leave a tiny pivot where there is none
            pivots**2 > _cutoff(cov) * variances,
            f"{_OP}: expected a positive definite `cov`. For a singular one, pass "
            "allow_singular=True",
        )
        self._log_det = 2 * un.sum(un.log(pivots))
        if self._null is not None:
            self._log_det = self._log_det - self._null.log_det

    @property
    def cov(self) -> Tensor:
        """The covariance, as a matrix."""
        cov = self._cov
        return cov if cov.ndim == 2 else un.where(un.eye(self.dim, dtype=un.bool), cov, 0)

    def pdf(self, x: TensorLike) -> Tensor:
        """Return the density at each vector along the last axis, without the axes of size 1."""
        return un.exp(self.logpdf(x))

    def logpdf(self, x: TensorLike) -> Tensor:
        """Return the logarithm of `pdf`, which is -inf off the range of a singular `cov`."""
        (x,), dtype = reals(_OP, x)
        if x.ndim == 0 or (x.ndim == 1 and self.dim == 1):
            x = x[..., None]
        if x.shape[-1] not in (1, self.dim) and self.dim != 1:
            raise ShapeError(
                f"{_OP}: expected vectors of length {self.dim} along the last axis of `x`; got "
                f"the shape {x.shape}.{at()}"
            )
        offset = x - self.mean
        inside = offset if self._null is None else offset - offset @ self._null.projector
        log = -(self._rank * LOG_TWO_PI + self._log_det + self._squared_distance(inside)) / 2
        if self._null is not None:
            log = un.where(self._null.reaches(offset), -math.inf, log)
        squeezed = un.reshape(log, tuple(size for size in log.shape if size != 1))
        return un.asarray(squeezed, un.result_type(dtype, self._dtype))

    def entropy(self) -> Tensor:
        """Return the entropy, in nats; for a singular `cov`, that within its range."""
        return un.asarray((self._rank * (1 + LOG_TWO_PI) + self._log_det) / 2, self._dtype)

    def _squared_distance(self, offset: Tensor) -> Tensor:
        if self._root.ndim == 1:
            return un.sum(un.square(offset / self._root), axis=-1)
        batch = offset.shape[:-1]
        columns = un.reshape(offset, (math.prod(batch), self.dim)).T  # all in one solve
        white = un.linalg.solve_triangular(self._root, columns, lower=True)
        return un.reshape(un.sum(un.square(white), axis=0), batch)


class _NullSpace:
    """The directions in which a covariance has no variance.

    Given some, the matrix has a Cholesky factor. Unlike eigenvectors, that differentiates at
    repeated eigenvalues; the derivative is that among matrices of the same rank.
    """

    def __init__(self, lower: Tensor) -> None:
        cov = un.tril(lower) + un.tril(lower, k=-1).T
        values, vectors = un.linalg.eigh(un.stop_gradient(cov))
        least = _cutoff(cov) * un.max(un.abs(values))
        ensure(values >= -least, f"{_OP}: expected a positive semidefinite `cov`")
        is_null = values <= least
        self.size = un.sum(un.astype(is_null, cov.dtype))
        self._basis, self._slack = un.where(is_null, vectors, 0), 1e3 * least
        onto_range = cov @ un.linalg.pinv(cov, hermitian=True, rtol=_cutoff(cov))
        identity = un.eye(cov.shape[0], dtype=cov.dtype)
        self.projector = null = un.where(self.size > 0, identity - onto_range, 0)
        variance = un.min(un.where(is_null, math.inf, values))  # more would magnify the rounding
        variance = un.where(un.isinf(variance), 1, variance)
        self.filled = cov - null @ cov @ null + variance * null
        self.log_det = self.size * un.log(variance)

    def reaches(self, offset: Tensor) -> Tensor:
        """Tell which vectors have a part in these directions."""
        part = un.linalg.vector_norm(un.stop_gradient(offset) @ self._basis, axis=-1)
        return (self.size > 0) & (part >= self._slack)


def _cutoff(cov: Tensor) -> float:
    """Return the share of the largest variance up to which SciPy takes one for zero."""
    return float(un.finfo(cov.dtype).eps) * (1e6 if cov.dtype == un.float64 else 1e3)


multivariate_normal = MultivariateNormal()
