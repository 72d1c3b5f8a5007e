"""Each elementwise op as instructions, with NumPy's results. None of them can trap."""

from collections.abc import Callable
from math import inf
from typing import TypeAlias

from ...._shared.types import DType
from . import random
from .assembly import Register, Routine, type_of
from .functions import FUNCTIONS
from .machine import processor

# Takes the kind of its last input, as NumPy's letter, and then the inputs.
Emitter: TypeAlias = Callable[..., Register]

_LEAST_INT64 = -(2**63)
_MAX_CALL_BITS = 1024  # what fits in the registers in which a call passes values


def emit(op: str, source: DType, target: DType, *inputs: Register) -> Register:
    """Return an op of some inputs with equal lanes, of which the last has the dtype `source`."""
    if op == "astype":
        return _converted(inputs[0], source, target)
    if op == "normal_from_bits":
        is_single = target.itemsize == 4
        return _called(op, random.single_normal if is_single else random.normal, inputs, target)
    if op in FUNCTIONS and source.kind == "f":
        return _called(op, FUNCTIONS[op], inputs)
    return _EMITTERS[op](source.kind, *inputs)


def _called(
    name: str,
    write: Callable[..., Register],
    inputs: tuple[Register, ...],
    target: DType | None = None,
) -> Register:
    """Call a routine that is compiled once for each power of two of lanes.

    Its result has the type of its inputs, or else the dtype `target`.
    """
    type = inputs[0].type
    most = _MAX_CALL_BITS // max(type.bits, 32)
    if type.lanes > most:
        first, rest = (
            _called(name, write, tuple([x.shuffle(lanes) for x in inputs]), target)
            for lanes in (range(most), range(most, type.lanes))
        )
        return first.shuffle(range(type.lanes), rest)
    padded = [min(lane, type.lanes - 1) for lane in range(1 << (type.lanes - 1).bit_length())]
    wide = type._replace(lanes=len(padded))
    result = wide if target is None else type_of(target, wide.lanes)
    routine = Routine(f"unified.{name}.{result.suffix}", result, (wide,) * len(inputs), write)
    return routine(*[x.shuffle(padded) for x in inputs]).shuffle(range(type.lanes))


def _converted(x: Register, source: DType, target: DType) -> Register:
    type = type_of(target)
    if target.kind == "b":
        return x.differs(0)
    if source.kind == "f" and target.kind != "f":
        wide = _truncated(x, target)
        return wide if wide.type.bits == type.bits else wide.cast("trunc", type.element)
    if source.kind != "f" and target.kind == "f":
        if source.kind == "b":
            return x.select(x.function.constant(x.type.of(type.element), 1), 0)
        return x.cast("sitofp" if source.kind == "i" else "uitofp", type.element)
    if type.bits == x.type.bits:
        return x
    narrower, wider = ("fptrunc", "fpext") if source.kind == "f" else ("trunc", "zext")
    wider = "sext" if source.kind == "i" else wider
    return x.cast(narrower if type.bits < x.type.bits else wider, type.element)


def _truncated(x: Register, target: DType) -> Register:
    """LLVM leaves a float that does not fit undefined. This gives what NumPy does on x86."""
    bits = 64 if target.itemsize == 8 or target == "uint32" else 32
    limit = 2.0 ** (bits - 1)

    def signed(y: Register) -> Register:
        return (y.intrinsic("fabs") < limit).select(y.cast("fptosi", f"i{bits}"), -int(limit))

    if target != "uint64":
        return signed(x)
    return (x >= limit).select(signed(x - limit) ^ _LEAST_INT64, signed(x))


def _less(kind: str, a: Register, b: Register) -> Register:
    return a.compare("ult", b) if kind in "bu" else a < b


def _less_equal(kind: str, a: Register, b: Register) -> Register:
    return a.compare("ule", b) if kind in "bu" else a <= b


def _is_nan(kind: str, x: Register) -> Register:
    return x.differs(x)


def _maximum(kind: str, a: Register, b: Register) -> Register:
    if kind == "f":
        return a.differs(a).select(a, (a > b).select(a, b))
    return a | b if kind == "b" else a.intrinsic("smax" if kind == "i" else "umax", b)


def _minimum(kind: str, a: Register, b: Register) -> Register:
    if kind == "f":
        return a.differs(a).select(a, (a < b).select(a, b))
    return a & b if kind == "b" else a.intrinsic("smin" if kind == "i" else "umin", b)


def _abs(kind: str, x: Register) -> Register:
    if kind == "f":
        return x.intrinsic("fabs")
    return (x < 0).select(-x, x) if kind == "i" else x


def _sign(kind: str, x: Register) -> Register:
    if kind == "u":
        return x.intrinsic("umin", 1)
    rest = x + 0.0 if kind == "f" else x  # zero without its sign, or NaN
    return (x > 0).select(1, (x < 0).select(-1, rest))


def _bits(x: Register) -> Register:
    return x.cast("bitcast", f"i{x.type.bits}")


def _is_infinite(kind: str, x: Register) -> Register:
    return x.intrinsic("fabs").equals(inf) if kind == "f" else x.differs(x)


def _is_finite(kind: str, x: Register) -> Register:
    return x.intrinsic("fabs") < inf if kind == "f" else x.equals(x)


def _multiply(kind: str, a: Register, b: Register) -> Register:
    return a & b if kind == "b" else a * b


def _multiply_no_nan(kind: str, a: Register, b: Register) -> Register:
    if kind != "f":
        return _multiply(kind, a, b)
    return (a.differs(0) & b.differs(0)).select(a * b, 0)


def _divide_keeping_zeros(kind: str, a: Register, b: Register) -> Register:
    return (a.differs(0) & b.intrinsic("fabs").differs(inf)).select(a / b, 0)


def _divmod(kind: str, a: Register, b: Register) -> tuple[Register, Register]:
    """Return the floor of a quotient, and the remainder. LLVM drops the one that is not used."""
    if kind == "f":
        return _float_divmod(a, b)
    is_zero = b.equals(0)
    if kind == "u":
        safe = is_zero.select(1, b)
        return is_zero.select(0, a.apply("udiv", safe)), a.apply("urem", safe)
    is_minus_one = b.equals(-1)  # the least integer has no negative
    safe = (is_zero | is_minus_one).select(1, b)
    quotient, rest = a / safe, a.apply("srem", safe)
    rounds_down = rest.differs(0) & ((rest ^ safe) < 0)
    floor = is_minus_one.select(-a, rounds_down.select(quotient - 1, quotient))
    return is_zero.select(0, floor), rounds_down.select(rest + safe, rest)


def _fmod(a: Register, b: Register) -> Register:
    """A fused multiply-add gives it exactly, if the quotient is a whole number that fits."""
    if not processor().has_fma:
        return a.apply("frem", b)
    size, step = a.intrinsic("fabs"), b.intrinsic("fabs")
    count = (size / step).intrinsic("floor")
    count = ((-count).intrinsic("fma", step, size) < 0).select(count - 1, count)  # it rounded up
    rest = a.function.variable((-count).intrinsic("fma", step, size).intrinsic("copysign", a))
    is_odd = ~((count < 2.0 ** (52 if a.type.bits == 64 else 23)) & (step < inf))
    with a.function.when(is_odd.any(), rarely=True):
        rest.set(a.apply("frem", b))
    return rest.get()


def _float_divmod(a: Register, b: Register) -> tuple[Register, Register]:
    rest, zero = _called("fmod", _fmod, (a, b)), a.like(0)
    rounds_down = rest.differs(0) & ((b < 0) ^ (rest < 0))
    remainder = rest.equals(0).select(
        zero.intrinsic("copysign", b), rounds_down.select(rest + b, rest)
    )
    exact = (a - rest) / b
    exact = rounds_down.select(exact - 1, exact)
    floor = exact.intrinsic("floor")
    floor = (exact - floor > 0.5).select(floor + 1, floor)  # the division may have rounded down
    floor = exact.equals(0).select(zero.intrinsic("copysign", a / b), floor)
    return b.equals(0).select(a / b, floor), remainder


def _integer_power(base: Register, exponent: Register) -> Register:
    function = base.function
    result, factor, left = map(function.variable, (base.like(1), base, exponent))
    with function.repeat() as stop_if:
        stop_if(~left.get().differs(0).any())
        result.set((left.get() & 1).differs(0).select(result.get() * factor.get(), result.get()))
        factor.set(factor.get() * factor.get())
        left.set(left.get().apply("lshr", 1))
    return result.get()


def _shift_left(kind: str, x: Register, count: Register) -> Register:
    return count.compare("ult", x.type.bits).select(x << count, 0)


def _shift_right(kind: str, x: Register, count: Register) -> Register:
    if kind == "i":
        return x >> count.intrinsic("umin", x.type.bits - 1)
    return count.compare("ult", x.type.bits).select(x.apply("lshr", count), 0)


def _next_after(kind: str, x: Register, goal: Register) -> Register:
    bits = _bits(x)
    stepped = ((x < goal) ^ (x < 0)).select(bits + 1, bits - 1).cast("bitcast", x.type.element)
    least = bits.like(1).cast("bitcast", x.type.element).intrinsic("copysign", goal)
    moved = x.equals(goal).select(goal, x.equals(0).select(least, stepped))
    return x.compare("uno", goal).select(x + goal, moved)


def _sort_key(kind: str, x: Register) -> Register:
    """Return an int64 with the same order, where NaN is last and the zeros are equal."""
    if kind == "f":
        bits = _bits((x if x.type.bits == 64 else x.cast("fpext", "double")) + 0.0)
        return x.differs(x).select(~_LEAST_INT64, (bits < 0).select(bits ^ ~_LEAST_INT64, bits))
    if x.type.bits < 64:
        return x.cast("sext" if kind == "i" else "zext", "i64")
    return x if kind == "i" else x ^ _LEAST_INT64


def _intrinsic(name: str) -> Emitter:
    return lambda kind, x, *others: x.intrinsic(name, *others)


_EMITTERS: dict[str, Emitter] = {
    "negative": lambda kind, x: -x,
    "abs": _abs,
    "sign": _sign,
    "signbit": lambda kind, x: _bits(x) < 0,
    "floor": _intrinsic("floor"),
    "round": _intrinsic("rint"),
    "sqrt": _intrinsic("sqrt"),
    "bitwise_invert": lambda kind, x: ~x,
    "add": lambda kind, a, b: a | b if kind == "b" else a + b,
    "subtract": lambda kind, a, b: a - b,
    "multiply": _multiply,
    "divide": lambda kind, a, b: a / b,
    "floor_divide": lambda kind, a, b: _divmod(kind, a, b)[0],
    "remainder": lambda kind, a, b: _divmod(kind, a, b)[1],
    "pow": lambda kind, *inputs: _called("pow", _integer_power, inputs),
    "maximum": _maximum,
    "minimum": _minimum,
    "nextafter": _next_after,
    "bitwise_and": lambda kind, a, b: a & b,
    "bitwise_or": lambda kind, a, b: a | b,
    "bitwise_xor": lambda kind, a, b: a ^ b,
    "bitwise_left_shift": _shift_left,
    "bitwise_right_shift": _shift_right,
    "equal": lambda kind, a, b: a.equals(b),
    "not_equal": lambda kind, a, b: a.differs(b),
    "less": _less,
    "less_equal": _less_equal,
    "where": lambda kind, condition, a, b: condition.select(a, b),
    # Compositions
    "square": lambda kind, x: x * x,
    "greater": lambda kind, a, b: _less(kind, b, a),
    "greater_equal": lambda kind, a, b: _less_equal(kind, b, a),
    "isnan": _is_nan,
    "isinf": _is_infinite,
    "isfinite": _is_finite,
    "conj": lambda kind, x: x,
    "ceil": _intrinsic("ceil"),
    "trunc": _intrinsic("trunc"),
    "copysign": _intrinsic("copysign"),
    "relu": lambda kind, x: _maximum(kind, x, x.like(0)) if kind != "f" else (x < 0).select(0, x),
    "multiply_no_nan": _multiply_no_nan,
    "divide_keeping_zeros": _divide_keeping_zeros,
}

# The ops of a graph that are emitted here.
ELEMENTWISE_OPS = frozenset({"astype", "normal_from_bits", *_EMITTERS, *FUNCTIONS})

# These are the compiler's own. `confine` takes an index and the greatest that it may be.
_EMITTERS.update(confine=_intrinsic("umin"), multiply_add=_intrinsic("fma"), sort_key=_sort_key)
_EMITTERS.update(random_word=lambda kind, *inputs: random.random_word(*inputs))
