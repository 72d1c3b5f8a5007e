"""The functions of `np.polynomial`, for series with coefficients from the lowest degree up."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

import unified as un
from unified._errors import ShapeError
from unified._interface.shapes import as_axis, as_shape
from unified._numpy.arguments import inexact, promoted, ranked, with_rank
from unified._numpy.linalg import least_squares
from unified._numpy.table import Function, Lacking
from unified._tensor.conversion import holds_tensor
from unified._tensor.dispatch import operand
from unified._tensor.tensor import Tensor, TensorLike
from unified._wrap_numpy.library.polynomials import trimmed


@dataclass(frozen=True)
class Basis:
    """A family with `x * P[n] == up * P[n + 1] + same * P[n] + down * P[n - 1]`, from P[0] = 1."""

    kind: Any  # NumPy's class
    prefix: str  # of NumPy's functions
    recurrence: Callable[[int], tuple[float, float, float]]  # from n to up, same and down

    def functions(self) -> dict[Function, Function]:
        """Return NumPy's functions for this basis, each with ours."""
        ours: list[Function] = [
            self.val, self.der, self.int_, self.vander, self.fit, self.add, self.sub, self.mul,
        ]  # fmt: skip
        return {self._numpys(method.__name__.rstrip("_")): method for method in ours}

    def val(self, x: TensorLike, c: TensorLike, tensor: bool = True) -> Tensor:
        points, table = operand(f"{self.prefix}val", x), inexact(with_rank(c, 1))
        if tensor:
            table = un.reshape(table, table.shape + (1,) * np.ndim(points))
        found: Tensor = self.clenshaw(list(table), lambda y: y * points)
        return found + points * 0 if len(table) == 1 else found

    def der(self, c: TensorLike, m: int = 1, scl: TensorLike = 1, axis: int = 0) -> Tensor:
        op, table = f"{self.prefix}der", inexact(with_rank(c, 1))
        table = un.moveaxis(table, as_axis(op, axis, table.ndim), 0)
        for _ in range(*as_shape(op, m)):
            table = _mapped(self._numpys("der")(np.eye(len(table))), table * scl)
        return un.moveaxis(table, 0, axis)

    def int_(
        self,
        c: TensorLike,
        m: int = 1,
        k: TensorLike = (),
        lbnd: TensorLike = 0,
        scl: TensorLike = 1,
        axis: int = 0,
    ) -> Tensor:
        op, table = f"{self.prefix}int", inexact(with_rank(c, 1))
        table = un.moveaxis(table, as_axis(op, axis, table.ndim), 0)
        (m,), constants = as_shape(op, m), list(k) if np.iterable(k) else [k]
        if len(constants) > m or np.ndim(lbnd) or np.ndim(scl):
            raise ShapeError(f"{op}: expected at most {m} constants, and scalars as lbnd and scl.")
        for constant in constants + [0] * (m - len(constants)):
            matrix = self._numpys("int")(np.eye(len(table)))
            table = un.pad(_mapped(matrix[1:], table * scl), {0: (1, 0)})
            table[0] = constant - self.val(lbnd, table)
        return un.moveaxis(table, 0, axis)

    def vander(self, x: TensorLike, deg: int) -> Tensor:
        points = inexact(with_rank(x, 1))
        columns = [un.ones_like(points)]
        for n in range(*as_shape(f"{self.prefix}vander", deg)):
            up, same, down = self.recurrence(n)
            raised = (points - same) * columns[n]
            columns.append((raised - down * columns[n - 1] if down else raised) / up)
        return un.stack(columns, -1)

    def fit(
        self,
        x: TensorLike,
        y: TensorLike,
        deg: Any,
        rcond: float | None = None,
        full: bool = False,
        w: TensorLike = None,
    ) -> Tensor:
        op = f"{self.prefix}fit"
        if full:
            raise Lacking("the keyword full")
        x, y = inexact(ranked(op, x, 1, 1)), inexact(ranked(op, y, 1, 2))
        given = as_shape(op, deg)
        weights = un.ones_like(x) if w is None else ranked(op, w, 1, 1)
        if not given or not 0 < len(x) == len(y) == len(weights):
            raise ShapeError(
                f"{op}: expected a degree, and x, y and w of one length above 0; got {deg!r}, "
                f"{len(x)}, {len(y)} and {len(weights)}."
            )
        degrees = np.unique(given) if np.ndim(deg) else np.arange(given[0] + 1)
        design = self.vander(x, max(given))[:, degrees] * weights[:, None]
        scale = un.stop_gradient(un.linalg.vector_norm(design, axis=0))  # for a better condition
        scale = un.where(scale == 0, 1, scale)
        rcond = x.size * un.finfo(x).eps if rcond is None else rcond
        found = (least_squares(design / scale, (y.T * weights).T, rcond).T / scale).T
        return un.scatter_add(un.zeros((max(given) + 1, *y.shape[1:]), found.dtype), degrees, found)

    def add(self, c1: TensorLike, c2: TensorLike) -> Tensor:
        return _shortest(self.prefix, un.add(*self._aligned("add", c1, c2)))

    def sub(self, c1: TensorLike, c2: TensorLike) -> Tensor:
        return _shortest(self.prefix, un.subtract(*self._aligned("sub", c1, c2)))

    def mul(self, c1: TensorLike, c2: TensorLike) -> Tensor:
        short, long = sorted(self._operands("mul", c1, c2), key=len)
        long = un.pad(long, (0, len(short) - 1))
        up, same, down = np.array(list(map(self.recurrence, range(len(long)))), long.dtype).T

        def times_x(c: Tensor) -> Tensor:
            raised, lowered = un.multiply(c, up)[:-1], un.multiply(c, down)[1:]
            return un.pad(raised, (1, 0)) + un.multiply(c, same) + un.pad(lowered, (0, 1))

        product: Tensor = self.clenshaw([c * long for c in short], times_x)
        return _shortest(self.prefix, product)

    def clenshaw(self, terms: list[Any], times_x: Callable[[Any], Any]) -> Any:
        """Return `sum(terms[n] * P[n](x))`, for numbers or for series."""
        total, previous = terms[-1], None
        for n in reversed(range(len(terms) - 1)):
            (up, same, _), (next_up, _, next_down) = self.recurrence(n), self.recurrence(n + 1)
            found = times_x(total) - total * same if same else times_x(total)
            found = (found if up == 1 else found / up) + terms[n]
            if previous is not None and next_down:
                found = found - previous * (next_down / next_up)
            total, previous = found, total
        return total

    def _numpys(self, suffix: str) -> Any:
        return getattr(import_module(self.kind.__module__), self.prefix + suffix)

    def _operands(self, suffix: str, c1: TensorLike, c2: TensorLike) -> list[Tensor]:
        op = self.prefix + suffix
        both = [inexact(_shortest(op, c)) for c in (c1, c2)]
        if not all(map(len, both)):
            raise ShapeError(f"{op}: expected at least one coefficient in each series.")
        return promoted(op, *both)

    def _aligned(self, suffix: str, c1: TensorLike, c2: TensorLike) -> list[Tensor]:
        both = self._operands(suffix, c1, c2)
        return [un.pad(c, (0, max(map(len, both)) - len(c))) for c in both]


BASES = (
    Basis(np.polynomial.Polynomial, "poly", lambda n: (1, 0, 0)),
    Basis(np.polynomial.Chebyshev, "cheb", lambda n: (0.5, 0, 0.5) if n else (1, 0, 0)),
    Basis(np.polynomial.Legendre, "leg", lambda n: ((n + 1) / (2 * n + 1), 0, n / (2 * n + 1))),
    Basis(np.polynomial.Hermite, "herm", lambda n: (0.5, 0, n)),
    Basis(np.polynomial.HermiteE, "herme", lambda n: (1, 0, n)),
    Basis(np.polynomial.Laguerre, "lag", lambda n: (-n - 1, 2 * n + 1, -n)),
)


def _mapped(matrix: Any, table: Tensor) -> Tensor:
    """Apply a linear map along the first axis. Its zeros keep a NaN from spreading."""
    factors = matrix.astype(table.dtype).reshape(matrix.shape + (1,) * (table.ndim - 1))
    return un.sum(un.multiply_no_nan(factors, table), 1)


def _shortest(op: str, c: TensorLike) -> Tensor:
    """Return a series without trailing zeros, if it is a constant."""
    backwards = un.flip(c) if holds_tensor(op, [c]) else np.flip(c)
    return un.flip(trimmed(op, backwards))
