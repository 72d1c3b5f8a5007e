"""Factorisations of one small float64 matrix, in place. One that fails leaves NaN."""

from math import inf, nan
from typing import NamedTuple

from .assembly import BOOL, I64, POINTER, VOID, Operand, Register, Routine, Type

_DOUBLE = Type("double")


class _Matrix(NamedTuple):
    start: Register
    columns: Register

    def at(self, row: Register, column: Operand) -> Register:
        return self.start.at(row * self.columns + column, "double")

    def get(self, row: Register, column: Operand) -> Register:
        return self.at(row, column).load(_DOUBLE)

    def subtract_row(
        self, row: Register, other: Register, factor: Register, first: Operand
    ) -> None:
        with row.function.loop(first, self.columns) as column:
            self.at(row, column).store(self.get(row, column) - factor * self.get(other, column))

    def swap_rows(self, row: Register, other: Register) -> None:
        """One of the two changes its sign, so that a determinant keeps its own."""
        with row.function.loop(0, self.columns) as column:
            old = self.get(row, column)
            self.at(row, column).store(self.get(other, column))
            self.at(other, column).store(-old)

    def spoil_unless(self, is_good: Register, rows: Register) -> None:
        function = rows.function
        with function.when(~is_good, rarely=True), function.loop(0, rows * self.columns) as place:
            self.start.at(place, "double").store(function.constant(_DOUBLE, nan))


def _is_finite(x: Register) -> Register:
    return x.intrinsic("fabs") < inf


def _write_eliminate(n: Register, columns: Register, left: Register, right: Register) -> None:
    """Make `a` upper triangular by row operations with partial pivoting, and do them to `b`."""
    function, a, b = n.function, _Matrix(left, n), _Matrix(right, columns)
    is_good = function.variable(function.constant(BOOL, True))
    with function.loop(0, n * n) as place:
        is_good.set(is_good.get() & _is_finite(left.at(place, "double").load(_DOUBLE)))
    a.spoil_unless(is_good.get(), n)
    with function.loop(0, n) as k:
        best, largest = function.variable(k), function.variable(a.get(k, k).intrinsic("fabs"))
        with function.loop(k + 1, n) as row:
            size = a.get(row, k).intrinsic("fabs")
            is_larger = size > largest.get()
            best.set(is_larger.select(row, best.get()))
            largest.set(is_larger.select(size, largest.get()))
        with function.when(best.get().differs(k)):
            a.swap_rows(k, best.get())
            b.swap_rows(k, best.get())
        with function.when(largest.get() > 0), function.loop(k + 1, n) as row:
            factor = a.get(row, k) / a.get(k, k)
            a.subtract_row(row, k, factor, k + 1)
            b.subtract_row(row, k, factor, 0)


def _write_substitute(n: Register, columns: Register, left: Register, right: Register) -> None:
    """Solve with the upper triangle of `a`. The rest is not read."""
    function, a, b = n.function, _Matrix(left, n), _Matrix(right, columns)
    is_good = function.variable(function.constant(BOOL, True))
    with function.loop(0, n) as step:
        row = n - 1 - step
        with function.loop(row + 1, n) as other:
            is_good.set(is_good.get() & _is_finite(a.get(row, other)))
            b.subtract_row(row, other, a.get(row, other), 0)
        pivot = a.get(row, row)
        is_good.set(is_good.get() & _is_finite(pivot) & pivot.differs(0))
        with function.loop(0, columns) as column:
            b.at(row, column).store(b.get(row, column) / pivot)
    b.spoil_unless(is_good.get(), n)


def _write_solve(*parameters: Register) -> None:
    _ELIMINATE(*parameters)
    SUBSTITUTE(*parameters)


def _write_cholesky(n: Register, start: Register) -> None:
    function, a = n.function, _Matrix(start, n)
    is_good = function.variable(function.constant(BOOL, True))
    with function.loop(0, n) as row, function.loop(0, row + 1) as column:
        rest = function.variable(a.get(row, column))
        with function.loop(0, column) as k:
            rest.set(rest.get() - a.get(row, k) * a.get(column, k))
        is_diagonal, value = row.equals(column), rest.get()
        is_good.set(is_good.get() & _is_finite(value) & (~is_diagonal | (value > 0)))
        value = is_diagonal.select(value.intrinsic("sqrt"), value / a.get(column, column))
        a.at(column, row).store(value.like(0))
        a.at(row, column).store(value)
    a.spoil_unless(is_good.get(), n)


_SYSTEM = I64, I64, POINTER, POINTER  # the columns of `a` and of `b`, and where the two start
_ELIMINATE = Routine("unified.eliminate", VOID, _SYSTEM, _write_eliminate)
SUBSTITUTE = Routine("unified.substitute", VOID, _SYSTEM, _write_substitute)
SOLVE = Routine("unified.solve", VOID, _SYSTEM, _write_solve)
# The product of the diagonal is then the determinant.
TRIANGULATE = Routine(
    "unified.triangulate", VOID, (I64, POINTER), lambda n, a: _ELIMINATE(n, 0, a, a)
)
CHOLESKY = Routine("unified.cholesky", VOID, (I64, POINTER), _write_cholesky)
