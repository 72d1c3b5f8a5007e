"""What distributions of one variable share: SciPy's call conventions, and the edges of supports.

A subclass gives the mathematics of its standard form, at points in its support and for valid
shapes. Whatever it gives elsewhere is masked, and so is its gradient.
"""

import math
from collections.abc import Callable, Mapping
from functools import reduce
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn

import unified as un
from unified._interface.dtypes import DType
from unified._scipy.options import lacks
from unified._scipy.stats.arguments import bind, common_shape, reals
from unified._scipy.stats.formulas import nan_unless
from unified._scipy.stats.tails import Quantile, Tail
from unified._tensor.tensor import Tensor, TensorLike

_METHODS_OF_SCIPY = frozenset(
    {"cdf", "cov", "entropy", "expect", "fit", "fit_loc_scale", "interval", "isf", "logcdf"}
    | {"marginal", "mean", "median", "moment", "nnlf", "ppf", "rvs", "stats", "var"}
)


class Named:
    """Stands for one of SciPy's distributions, and names a method of that which it lacks."""

    name: str

    def __repr__(self) -> str:
        return f"<unified.scipy.stats.{self.name}>"

    def _lacks(self, method: str) -> NoReturn:
        lacks(f"stats.{self.name}.{method}", f"the method `{method}` of this distribution")

    if not TYPE_CHECKING:  # or type checkers would accept any name

        def __getattr__(self, method):
            if method not in _METHODS_OF_SCIPY:
                raise AttributeError(f"a distribution has no attribute {method!r}")
            return lambda *args, **kwds: self._lacks(method)


class Parameters(NamedTuple):
    """The parameters of one call."""

    shapes: list[Tensor]
    loc: Tensor
    scale: Tensor
    is_valid: Tensor
    shape: tuple[Any, ...]  # of the result
    dtype: DType

    def result(self, value: Tensor, at: Tensor | None = None) -> Tensor:
        """Return `value` as a result: NaN for invalid parameters, and where `at` is NaN."""
        is_valid = self.is_valid if at is None else self.is_valid & ~un.isnan(at)
        return un.asarray(un.broadcast_to(nan_unless(is_valid, value), self.shape), self.dtype)


class Distribution(Named):
    """A family of distributions. Each method takes the shape parameters, then `loc` and `scale`."""

    _shapes: ClassVar[tuple[str, ...]] = ()
    _defaults: ClassVar[Mapping[str, float]]
    _ends: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    # Each takes the shape parameters last.
    _log_density: Callable[..., Tensor]  # of a point
    _tail: Callable[..., Tensor]  # of a `Tail` and a point
    _quantile: Callable[..., Tensor]  # of a `Quantile`
    _mean: Callable[..., Tensor | float]
    _var: Callable[..., Tensor | float]
    _entropy: Callable[..., Tensor | float]

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, *args: TensorLike, **kwds: TensorLike) -> "Frozen":
        """Return the distribution with its parameters fixed."""
        bind(f"stats.{self.name}", self._shapes, self._defaults, args, kwds)
        return Frozen(self, args, kwds)

    def ppf(self, q: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the inverse of `cdf`; NaN unless `q` is from 0 to 1."""
        return self._inverse("ppf", q, args, kwds, upper=False)

    def isf(self, q: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the inverse of `sf`; NaN unless `q` is from 0 to 1."""
        return self._inverse("isf", q, args, kwds, upper=True)

    def median(self, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the point with half of the mass on each side."""
        return self._inverse("median", 0.5, args, kwds, upper=False)

    def interval(
        self, confidence: TensorLike, *args: TensorLike, **kwds: TensorLike
    ) -> tuple[Tensor, Tensor]:
        """Return the ends of the range that has the mass `confidence`, between equal tails."""
        mass = un.asarray(confidence)
        q = nan_unless(mass >= 0, (1 - mass) / 2)
        low = self._inverse("interval", q, args, kwds, upper=False)
        return low, self._inverse("interval", q, args, kwds, upper=True)

    def support(self, *args: TensorLike, **kwds: TensorLike) -> tuple[Tensor, Tensor]:
        """Return the least and the greatest value."""
        _, given = self._read("support", 0.0, args, kwds)
        low, high = (given.loc + given.scale * end for end in self._support(*given.shapes))
        return given.result(low), given.result(high)

    def mean(self, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the mean; infinite or NaN where there is none."""
        mean, given = self._summary("mean", "_mean", args, kwds)
        return given.result(given.loc + given.scale * mean)

    def var(self, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the variance; infinite or NaN where there is none."""
        var, given = self._summary("var", "_var", args, kwds)
        return given.result(un.square(given.scale) * var)

    def std(self, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the standard deviation; infinite or NaN where there is none."""
        var, given = self._summary("std", "_var", args, kwds)
        return given.result(given.scale * un.sqrt(var))

    def entropy(self, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the entropy, in nats."""
        entropy, given = self._summary("entropy", "_entropy", args, kwds)
        return given.result(entropy + un.log(given.scale))

    def _support(self, *shapes: Any) -> tuple[Tensor | float, Tensor | float]:
        return self._ends

    def _conditions(self, *shapes: Any) -> list[Tensor]:
        return [shape > 0 for shape in shapes]

    def _formula(self, method: str, name: str) -> Callable[..., Tensor]:
        formula: Callable[..., Tensor] | None = getattr(self, name, None)
        return formula or self._lacks(method)

    def _read(self, method: str, x: TensorLike, args: Any, kwds: Any) -> tuple[Tensor, Parameters]:
        op = f"stats.{self.name}.{method}"
        given = bind(op, self._shapes, self._defaults, args, kwds)
        tensors, dtype = reals(op, x, *given, *([] if "scale" in self._defaults else [1.0]))
        shape = common_shape(op, *(tensor.shape for tensor in tensors))
        point, *shapes, loc, scale = tensors
        is_valid = reduce(un.logical_and, self._conditions(*shapes), scale > 0)
        return point, Parameters(shapes, loc, scale, is_valid, shape, dtype)

    def _summary(self, method: str, name: str, args: Any, kwds: Any) -> tuple[Tensor, Parameters]:
        formula = self._formula(method, name)
        _, given = self._read(method, 0.0, args, kwds)
        return un.asarray(formula(*given.shapes), given.loc.dtype), given

    def _inverse(self, method: str, q: TensorLike, args: Any, kwds: Any, upper: bool) -> Tensor:
        formula = self._formula(method, "_quantile")
        q, given = self._read(method, q, args, kwds)
        low, high = self._support(*given.shapes)
        z = formula(Quantile(q, upper), *given.shapes)
        z = un.where(q == int(upper), low, un.where(q == int(not upper), high, z))
        return given.result(nan_unless((q >= 0) & (q <= 1), given.loc + given.scale * z))

    def _probability(self, method: str, x: TensorLike, args: Any, kwds: Any) -> Tensor:
        formula = self._formula(method, "_tail")
        tail = Tail(upper=method.endswith("sf"), log=method.startswith("log"))
        x, given = self._read(method, x, args, kwds)
        z, is_below, is_above = self._placed(x, given)
        none, whole = (-math.inf, 0.0) if tail.log else (0.0, 1.0)
        below, above = (whole, none) if tail.upper else (none, whole)
        inside = formula(tail, z, *given.shapes)
        return given.result(un.where(is_below, below, un.where(is_above, above, inside)), z)

    def _placed(self, x: Tensor, given: Parameters) -> tuple[Tensor, Tensor, Tensor]:
        """Return `x` in the standard form, where `cdf` is 0, and where it is 1."""
        raise NotImplementedError


class Continuous(Distribution):
    """A family with a density."""

    _defaults: ClassVar[Mapping[str, float]] = {"loc": 0, "scale": 1}
    _is_open: ClassVar[bool] = False  # whether the density is 0 at the lower end, for all shapes

    def pdf(self, x: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the density, which is 0 outside the support."""
        log, z, given = self._standard_logpdf("pdf", x, args, kwds)
        return given.result(un.exp(log) / given.scale, z)

    def logpdf(self, x: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the logarithm of the density, which is -inf outside the support."""
        log, z, given = self._standard_logpdf("logpdf", x, args, kwds)
        is_void = log == -math.inf  # there it does not depend on the scale
        return given.result(un.where(is_void, -math.inf, log - un.log(given.scale)), z)

    def cdf(self, x: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the mass below `x`."""
        return self._probability("cdf", x, args, kwds)

    def logcdf(self, x: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the logarithm of `cdf`, also where that underflows."""
        return self._probability("logcdf", x, args, kwds)

    def sf(self, x: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the mass above `x`."""
        return self._probability("sf", x, args, kwds)

    def logsf(self, x: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the logarithm of `sf`, also where that underflows."""
        return self._probability("logsf", x, args, kwds)

    def _standard_logpdf(
        self, method: str, x: TensorLike, args: Any, kwds: Any
    ) -> tuple[Tensor, Tensor, Parameters]:
        x, given = self._read(method, x, args, kwds)
        z = (x - given.loc) / given.scale
        low, high = self._support(*given.shapes)
        is_outside = un.isinf(z)
        if isinstance(low, Tensor) or low > -math.inf:
            is_outside = is_outside | ((z <= low) if self._is_open else (z < low))
        if isinstance(high, Tensor) or high < math.inf:
            is_outside = is_outside | (z > high)
        return un.where(is_outside, -math.inf, self._log_density(z, *given.shapes)), z, given

    def _placed(self, x: Tensor, given: Parameters) -> tuple[Tensor, Tensor, Tensor]:
        z = (x - given.loc) / given.scale
        low, high = self._support(*given.shapes)
        return z, z <= low, z >= high


class Discrete(Distribution):
    """A family on the integers, which has no `scale`."""

    _defaults: ClassVar[Mapping[str, float]] = {"loc": 0}
    _ends: ClassVar[tuple[float, float]] = (0, math.inf)

    _mass: Callable[..., Tensor]  # exp(_log_density) would lose the slope where it is 0

    def pmf(self, k: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the mass at `k`, which is 0 outside the support and between integers."""
        return self._at("pmf", self._mass, 0.0, k, args, kwds)

    def logpmf(self, k: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the logarithm of `pmf`, also where that underflows."""
        return self._at("logpmf", self._log_density, -math.inf, k, args, kwds)

    def cdf(self, k: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the mass at `k` and below."""
        return self._probability("cdf", k, args, kwds)

    def logcdf(self, k: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the logarithm of `cdf`, also where that underflows."""
        return self._probability("logcdf", k, args, kwds)

    def sf(self, k: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the mass above `k`."""
        return self._probability("sf", k, args, kwds)

    def logsf(self, k: TensorLike, *args: TensorLike, **kwds: TensorLike) -> Tensor:
        """Return the logarithm of `sf`, also where that underflows."""
        return self._probability("logsf", k, args, kwds)

    def _at(
        self,
        method: str,
        formula: Callable[..., Tensor],
        outside: float,
        k: TensorLike,
        args: Any,
        kwds: Any,
    ) -> Tensor:
        k, given = self._read(method, k, args, kwds)
        k = k - given.loc
        low, high = self._support(*given.shapes)
        is_inside = (k >= low) & (k <= high) & (k == un.floor(k)) & un.isfinite(k)
        return given.result(un.where(is_inside, formula(k, *given.shapes), outside), k)

    def _placed(self, x: Tensor, given: Parameters) -> tuple[Tensor, Tensor, Tensor]:
        k = un.floor(x - given.loc)
        low, high = self._support(*given.shapes)
        return k, k < low, k >= high


class Frozen:
    """A distribution with its parameters fixed. Its methods take at most a point."""

    def __init__(self, dist: Named, args: tuple[Any, ...], kwds: Mapping[str, Any]) -> None:
        self.dist, self.args, self.kwds = dist, args, kwds

    def __repr__(self) -> str:
        return f"<frozen unified.scipy.stats.{self.dist.name}>"

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(f"a frozen distribution has no attribute {name!r}")
        method: Callable[..., Any] = getattr(self.dist, name)
        if not hasattr(type(self.dist), name):
            return method  # which raises
        op, points = f"stats.{self.dist.name}.{name}", _points(method)
        return lambda *args, **kwds: method(
            *bind(op, points, {}, args, kwds), *self.args, **self.kwds
        )


def _points(method: Callable[..., Any]) -> list[str]:
    """Return the name of the argument that comes before the parameters, if there is one."""
    code = method.__code__
    return [x for x in code.co_varnames[: code.co_argcount] if x in ("x", "k", "q", "confidence")]
