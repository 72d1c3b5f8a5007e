"""Powers with a constant exponent, as a few products. They stay within three epsilons."""

from math import inf

from unified import bool as bool_

from ..llvm.machine import processor
from ..loops.expressions import Apply, Expression, Number
from .values import Lazy, Point, Uniform, Value, applied, filled

_PLAIN, _WITH_ROOT, _COMPENSATED = range(-3, 7), range(-2, 5), range(-64, 65)
_COMPENSATED_COST = 24


def constant_power(x: Value, y: Value) -> Value | None:
    """Return `x ** y`, or None if that needs the general function."""
    if not isinstance(y, Uniform):
        return None
    exponent = y.number.value
    if x.dtype.kind != "f":
        return _product(x, exponent) if exponent in _PLAIN and exponent >= 0 else None
    if exponent in _PLAIN:
        return _product(x, int(exponent))
    if exponent % 1 == 0.5 and int(exponent) in _WITH_ROOT:
        return _with_root(x, exponent)
    if exponent in _COMPENSATED and processor().has_fma:
        return _compensated(x, int(exponent))
    return None


def _product(x: Value, count: int) -> Value:
    one = filled(x.shape, 1, x.dtype)
    if count < 0:
        return _product(applied("divide", x.dtype, one, x), -count)
    if count < 2:
        return x if count else one
    square = applied("square", x.dtype, _product(x, count // 2))
    return applied("multiply", x.dtype, square, x) if count % 2 else square


def _with_root(x: Value, exponent: float) -> Value:
    """Unlike a root, such a power takes -0.0 for 0.0, and -inf for inf."""
    zero, least, most = (filled(x.shape, number, x.dtype) for number in (0, -inf, inf))
    is_least = applied("equal", bool_, x, least)
    base = applied("where", x.dtype, is_least, most, applied("add", x.dtype, x, zero))
    whole, root = _product(base, int(exponent)), applied("sqrt", x.dtype, base)
    return applied("multiply" if exponent > 0 else "divide", x.dtype, whole, root)


def _compensated(x: Value, count: int) -> Value:
    """Square and multiply, and keep what each product has rounded away."""
    dtype, one = x.dtype, Number(1, x.dtype)

    def op(name: str, *operands: Expression) -> Expression:
        return Apply(name, dtype, *operands)

    Pair = tuple[Expression, Expression]  # a number, and a small correction to it

    def times(a: Pair, b: Pair) -> Pair:
        product = op("multiply", a[0], b[0])
        error = op("multiply_add", a[0], b[0], op("negative", product))
        return product, op("multiply_add", a[0], b[1], op("multiply_add", a[1], b[0], error))

    def element(point: Point) -> Expression:
        given = x.at_place(*point) if x.is_flat else x.at(point)
        base: Pair = given, Number(0, dtype)
        if count < 0:
            inverse = op("divide", one, given)
            missing = op("multiply_add", op("negative", inverse), given, one)
            base = inverse, op("multiply", inverse, missing)
        power = base
        for bit in f"{abs(count):b}"[1:]:
            power = times(power, power)
            power = times(power, base) if bit == "1" else power
        value, correction = power
        # Beside a zero or an infinity, the correction means nothing.
        is_ordinary = Apply("less", bool_, op("abs", correction), op("abs", value))
        return op("where", is_ordinary, op("add", value, correction), value)

    return Lazy(x.shape, dtype, element, [x], _COMPENSATED_COST, is_flat=x.is_flat)
