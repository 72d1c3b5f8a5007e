"""What stands for an instance of `np.poly1d` or of a class of `np.polynomial`."""

from __future__ import annotations

from functools import partial
from typing import Any, NoReturn, Self

import numpy as np

import unified as un
from unified._errors import ArgumentError, ShapeError
from unified._interface.shapes import as_shape
from unified._numpy.arguments import inexact, ranked, with_rank
from unified._numpy.polynomials import polyadd, polyder, polyint
from unified._numpy.table import Function
from unified._ops.checks import ensure
from unified._tensor.conversion import holds_tensor
from unified._tensor.tensor import Tensor, TensorLike
from unified._wrap_numpy.library.bases import BASES, Basis
from unified._wrap_numpy.library.polynomials import poly, polymul, roots, trimmed

_BASIS_OF = {basis.kind: basis for basis in BASES}


class Arithmetic:
    """The operators of a polynomial, from its sum and its product."""

    __array_ufunc__ = None  # so that NumPy's operators leave the work to ours

    coef: Tensor

    def _like(self, coef: TensorLike) -> Self:
        raise NotImplementedError

    def __add__(self, other: Any) -> Self:
        raise NotImplementedError

    def __mul__(self, other: Any) -> Self:
        raise NotImplementedError

    def __radd__(self, other: Any) -> Self:
        return self.__add__(other)

    def __rmul__(self, other: Any) -> Self:
        return self.__mul__(other)

    def __neg__(self) -> Self:
        return self._like(-self.coef)

    def __sub__(self, other: Any) -> Self:
        return -self.__neg__().__add__(other)

    def __rsub__(self, other: Any) -> Self:
        return self.__neg__().__add__(other)

    def __truediv__(self, other: Any) -> Self:
        if isinstance(other, Arithmetic) or counterpart(other) is not None or np.ndim(other):
            raise ArgumentError("A polynomial of tensors can be divided only by a number.")
        return self._like(self.coef / other)

    def __pow__(self, power: int) -> Self:
        found = self._like(np.ones(1, self.coef.dtype))
        for _ in range(*as_shape("pow", power)):
            found = found * self
        return found

    def __iter__(self) -> Any:
        return iter(self.coef)


class Series(Arithmetic):
    """A series in some basis, whose argument is first mapped from the domain to the window."""

    def __init__(
        self,
        basis: Basis,
        coef: TensorLike,
        domain: Any = None,
        window: Any = None,
        symbol: str = "x",
    ) -> None:
        op = basis.kind.__name__
        self._basis, self.symbol = basis, symbol
        self.coef = inexact(ranked(op, with_rank(coef, 1), 1, 1)).copy()
        if not self.coef.size:
            raise ShapeError(f"{op}: expected at least one coefficient.")
        self.domain = _interval(op, basis.kind.domain if domain is None else domain)
        self.window = _interval(op, basis.kind.window if window is None else window)

    def __call__(self, arg: Any) -> Any:
        offset, scale = self.mapparms()
        inner = counterpart(arg) or arg
        if isinstance(inner, Arithmetic):
            mapped = inner * scale + offset
            terms = [inner._like(c) for c in self.coef]
            return self._basis.clenshaw(terms, lambda series: series * mapped)
        return self._basis.val(un.asarray(arg) * scale + offset, self.coef)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        # This also makes an operator of NumPy's own series give way to ours.
        raise ArgumentError("A series is not an array. Use its `coef`.")

    def __len__(self) -> int:
        return len(self.coef)

    def __add__(self, other: Any) -> Self:
        return self._like(self._basis.add(self.coef, self._coefficients_of(other)))

    def __mul__(self, other: Any) -> Self:
        return self._like(self._basis.mul(self.coef, self._coefficients_of(other)))

    def degree(self) -> int:
        return len(self) - 1

    def mapparms(self) -> tuple[Any, Any]:
        (a, b), (c, d) = self.domain, self.window
        return (b * c - a * d) / (b - a), (d - c) / (b - a)

    def deriv(self, m: int = 1) -> Self:
        return self._like(self._basis.der(self.coef, m, self.mapparms()[1]))

    def integ(self, m: int = 1, k: TensorLike = (), lbnd: TensorLike = None) -> Self:
        offset, scale = self.mapparms()
        start = 0 if lbnd is None else offset + scale * lbnd
        return self._like(self._basis.int_(self.coef, m, k, start, 1 / scale))

    def convert(self, domain: Any = None, kind: Any = None, window: Any = None) -> Any:
        basis = self._basis if kind is None else _BASIS_OF[kind]
        blank = Series(basis, 0, domain, window, self.symbol)
        (offset, scale), (up, same, _) = blank.mapparms(), basis.recurrence(0)
        return self(blank._like([(same - offset) / scale, up / scale]))

    def _like(self, coef: TensorLike) -> Self:
        return type(self)(self._basis, coef, self.domain, self.window, self.symbol)

    def _coefficients_of(self, other: Any) -> Any:
        other = counterpart(other) or other
        if not isinstance(other, Arithmetic):
            return other
        if not isinstance(other, Series) or other._basis is not self._basis:
            raise ArgumentError("Polynomial types differ. Use `convert`.")
        agree = un.equal(self.domain, other.domain) & un.equal(self.window, other.window)
        ensure(agree, "The domains or windows of two polynomials differ. Use `convert`.")
        return other.coef


class Poly1d(Arithmetic):
    """A polynomial with coefficients from the highest power down."""

    def __init__(self, c_or_r: Any, r: bool = False, variable: str | None = None) -> None:
        given = _powers_of(c_or_r)
        self.coef = trimmed("poly1d", poly(given) if r else given).copy()
        self.c = self.coeffs = self.coefficients = self.coef
        self.order = self.o = len(self.coef) - 1
        self.variable = variable or "x"

    @property
    def roots(self) -> Tensor:
        return roots(self.coef)

    r = roots

    def __call__(self, val: Any) -> Any:
        inner = counterpart(val) or val
        inner = inner if isinstance(inner, Arithmetic) else un.asarray(inner)
        found = inner._like(0) if isinstance(inner, Arithmetic) else un.zeros_like(inner)
        for coefficient in self.coef:
            found = found * inner + coefficient
        return found

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self.coef, dtype)

    def __getitem__(self, power: int) -> Tensor:
        is_held = 0 <= power <= self.order
        return self.coef[self.order - power] if is_held else un.zeros((), self.coef.dtype)

    def __add__(self, other: Any) -> Self:
        return self._like(polyadd(self.coef, _powers_of(other)))

    def __mul__(self, other: Any) -> Self:
        return self._like(polymul(self.coef, _powers_of(other)))

    def deriv(self, m: int = 1) -> Self:
        found = polyder(self.coef, m)
        return self._like(found if found.size else un.zeros(1, found.dtype))

    def integ(self, m: int = 1, k: TensorLike = 0) -> Self:
        return self._like(polyint(self.coef, m, k))

    def _like(self, coef: TensorLike) -> Self:
        return type(self)(coef)


def counterpart(thing: Any) -> Any:
    """Return our version of one of NumPy's own polynomials, or None."""
    if isinstance(thing, np.poly1d) and type(thing).__call__ is np.poly1d.__call__:
        return Poly1d(thing.coeffs, variable=thing.variable)
    if type(thing) in _BASIS_OF:
        given: Any = thing
        return Series(_BASIS_OF[type(given)], given.coef, given.domain, given.window, given.symbol)
    return None


def _fitted(
    basis: Basis,
    x: TensorLike,
    y: TensorLike,
    deg: Any,
    domain: Any = None,
    rcond: float | None = None,
    full: bool = False,
    w: TensorLike = None,
    window: Any = None,
    symbol: str = "x",
) -> Series:
    x = inexact(x)
    if domain is None:
        low, high = un.min(x), un.max(x)
        domain = un.stack([low, high]) + un.where(low == high, un.asarray([-1, 1], x.dtype), 0)
    blank = Series(basis, 0, domain if len(domain) else None, window, symbol)
    offset, scale = blank.mapparms()
    return blank._like(basis.fit(x * scale + offset, y, deg, rcond, full, w))


def _interval(op: str, ends: Any) -> Any:
    """Return two ends in floats; constants stay NumPy's, so that the map needs no ops."""
    found = inexact(ends).copy() if holds_tensor(op, [ends]) else np.asarray(ends) + 0.0
    if found.shape != (2,):
        raise ShapeError(f"{op}: expected two ends as a domain or window; got {found.shape}.")
    return found


def _powers_of(p: Any) -> Any:
    return p.coef if isinstance(p, Poly1d | np.poly1d) else p


POLYNOMIAL_FUNCTIONS: dict[Function, Function] = {
    np.poly1d: Poly1d,
    **{basis.kind: partial(Series, basis) for basis in BASES},
    **{basis.kind.fit: partial(_fitted, basis) for basis in BASES},
    **{theirs: ours for basis in BASES for theirs, ours in basis.functions().items()},
}
