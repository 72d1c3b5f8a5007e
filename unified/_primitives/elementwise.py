"""Primitives that work on each element alone. Their inputs broadcast."""

from unified._errors import DTypeError
from unified._interface import promotion
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import DType, bool_, complex_dtype, real_dtype
from unified._interface.promotion import (
    ANY_DTYPE,
    BITS,
    BITS_AS_INT,
    BOOL_AS_INT,
    DEFAULT_FLOAT,
    NUMBERS,
    ORDERED,
    REAL_BOOL_AS_INT,
    REAL_FULL_FLOAT,
    REAL_NUMBERS,
    REAL_SMALLEST_FLOAT,
    SMALLEST_FLOAT,
)
from unified._interface.shapes import broadcast
from unified._interface.spec import Shaped
from unified._interface.traits import Linear, elementwise
from unified._primitives.primitive import Primitive, common_dtype


@elementwise(1)
def unary_rule(op: Definition, x: Shaped) -> Result:
    return x.shape, common_dtype(op, x)


@elementwise(2)
def binary_rule(op: Definition, x: Shaped, y: Shaped) -> Result:
    return broadcast(op.name, x.shape, y.shape), common_dtype(op, x, y)


@elementwise(3)
def ternary_rule(op: Definition, x: Shaped, y: Shaped, z: Shaped) -> Result:
    return broadcast(op.name, x.shape, y.shape, z.shape), common_dtype(op, x, y, z)


@elementwise(2)
def comparison_rule(op: Definition, x: Shaped, y: Shaped) -> Result:
    return binary_rule(op, x, y)[0], bool_


@elementwise(1)
def predicate_rule(op: Definition, x: Shaped) -> Result:
    return unary_rule(op, x)[0], bool_


@elementwise(3)
def _where_rule(op: Definition, condition: Shaped, x: Shaped, y: Shaped) -> Result:
    if condition.dtype != bool_:
        raise DTypeError(f"where: expected a bool condition; got {condition.dtype}.")
    return broadcast(op.name, condition.shape, x.shape, y.shape), common_dtype(op, x, y)


@elementwise(1)
def _astype_rule(op: Definition, x: Shaped, *, dtype: DType) -> Result:
    if x.dtype.kind == "c" != dtype.kind:
        raise DTypeError(f"astype: an operation does not convert {x.dtype} to {dtype}.")
    return x.shape, dtype


@elementwise(1)
def _part_rule(op: Definition, x: Shaped) -> Result:
    return x.shape, real_dtype(common_dtype(op, x))


@elementwise(2)
def _complex_rule(op: Definition, real: Shaped, imag: Shaped) -> Result:
    shape, dtype = binary_rule(op, real, imag)
    return shape, complex_dtype(dtype)


NEGATIVE = Primitive("negative", unary_rule, NUMBERS, linear=Linear.TOGETHER)
ABS = Primitive("abs", unary_rule, ORDERED)
SIGN = Primitive("sign", unary_rule, REAL_NUMBERS)
SIGNBIT = Primitive("signbit", predicate_rule, REAL_SMALLEST_FLOAT)
FLOOR = Primitive("floor", unary_rule, REAL_SMALLEST_FLOAT)
ROUND = Primitive("round", unary_rule, REAL_SMALLEST_FLOAT)  # a half goes to the even neighbour
BITWISE_INVERT = Primitive("bitwise_invert", unary_rule, BITS)

EXP = Primitive("exp", unary_rule, SMALLEST_FLOAT)
EXPM1 = Primitive("expm1", unary_rule, SMALLEST_FLOAT)
LOG = Primitive("log", unary_rule, SMALLEST_FLOAT)
LOG1P = Primitive("log1p", unary_rule, SMALLEST_FLOAT)
LOG2 = Primitive("log2", unary_rule, SMALLEST_FLOAT)
LOG10 = Primitive("log10", unary_rule, SMALLEST_FLOAT)
SQRT = Primitive("sqrt", unary_rule, SMALLEST_FLOAT)
SIN = Primitive("sin", unary_rule, SMALLEST_FLOAT)
COS = Primitive("cos", unary_rule, SMALLEST_FLOAT)
TAN = Primitive("tan", unary_rule, SMALLEST_FLOAT)
ASIN = Primitive("asin", unary_rule, SMALLEST_FLOAT)
ACOS = Primitive("acos", unary_rule, SMALLEST_FLOAT)
ATAN = Primitive("atan", unary_rule, SMALLEST_FLOAT)
SINH = Primitive("sinh", unary_rule, SMALLEST_FLOAT)
COSH = Primitive("cosh", unary_rule, SMALLEST_FLOAT)
TANH = Primitive("tanh", unary_rule, SMALLEST_FLOAT)
ASINH = Primitive("asinh", unary_rule, SMALLEST_FLOAT)
ACOSH = Primitive("acosh", unary_rule, SMALLEST_FLOAT)
ATANH = Primitive("atanh", unary_rule, SMALLEST_FLOAT)

ADD: Primitive = Primitive("add", binary_rule, linear=Linear.TOGETHER)
SUBTRACT: Primitive = Primitive("subtract", binary_rule, NUMBERS, linear=Linear.TOGETHER)
MULTIPLY: Primitive = Primitive("multiply", binary_rule, linear=Linear.EACH)
DIVIDE: Primitive = Primitive("divide", binary_rule, DEFAULT_FLOAT, linear=Linear.FIRST)
FLOOR_DIVIDE = Primitive("floor_divide", binary_rule, REAL_BOOL_AS_INT)
REMAINDER = Primitive("remainder", binary_rule, REAL_BOOL_AS_INT)
POW = Primitive("pow", binary_rule, BOOL_AS_INT)
MAXIMUM = Primitive("maximum", binary_rule, ORDERED)
MINIMUM = Primitive("minimum", binary_rule, ORDERED)
ATAN2 = Primitive("atan2", binary_rule, REAL_SMALLEST_FLOAT)
HYPOT = Primitive("hypot", binary_rule, REAL_SMALLEST_FLOAT)
NEXTAFTER = Primitive("nextafter", binary_rule, REAL_SMALLEST_FLOAT)
BITWISE_AND = Primitive("bitwise_and", binary_rule, BITS)
BITWISE_OR = Primitive("bitwise_or", binary_rule, BITS)
BITWISE_XOR = Primitive("bitwise_xor", binary_rule, BITS)
# A count that is negative, or the dtype's width or more, shifts every bit out.
BITWISE_LEFT_SHIFT = Primitive("bitwise_left_shift", binary_rule, BITS_AS_INT)
BITWISE_RIGHT_SHIFT = Primitive("bitwise_right_shift", binary_rule, BITS_AS_INT)

EQUAL = Primitive("equal", comparison_rule)
NOT_EQUAL = Primitive("not_equal", comparison_rule)
LESS = Primitive("less", comparison_rule, ORDERED)
LESS_EQUAL = Primitive("less_equal", comparison_rule, ORDERED)

REAL = Primitive("real", _part_rule, promotion.COMPLEX, may_be_view=True, linear=Linear.TOGETHER)
IMAG = Primitive("imag", _part_rule, promotion.COMPLEX, may_be_view=True, linear=Linear.TOGETHER)
COMPLEX = Primitive(
    "complex", _complex_rule, REAL_FULL_FLOAT, linear=Linear.TOGETHER
)  # from its two parts

WHERE = Primitive("where", _where_rule, linear=Linear.TOGETHER)
ASTYPE = Primitive("astype", _astype_rule, ANY_DTYPE, {"dtype": DType}, linear=Linear.TOGETHER)
