"""Primitives that work on each element alone. Their inputs broadcast."""

from unified._errors import DTypeError
from unified._interface.definitions import ANY_DTYPE, Definition, Result
from unified._interface.dtypes import DType, bool_
from unified._interface.shapes import broadcast
from unified._interface.spec import Shaped
from unified._primitives.primitive import Primitive, common_dtype
from unified._primitives.promotions import BITS, BOOL_AS_INT, DEFAULT_FLOAT, NUMBERS, SMALLEST_FLOAT


def unary_rule(op: Definition, x: Shaped) -> Result:
    return x.shape, common_dtype(op, x)


def binary_rule(op: Definition, x: Shaped, y: Shaped) -> Result:
    return broadcast(op.name, x.shape, y.shape), common_dtype(op, x, y)


def ternary_rule(op: Definition, x: Shaped, y: Shaped, z: Shaped) -> Result:
    return broadcast(op.name, x.shape, y.shape, z.shape), common_dtype(op, x, y, z)


def comparison_rule(op: Definition, x: Shaped, y: Shaped) -> Result:
    return binary_rule(op, x, y)[0], bool_


def predicate_rule(op: Definition, x: Shaped) -> Result:
    return unary_rule(op, x)[0], bool_


def _where_rule(op: Definition, condition: Shaped, x: Shaped, y: Shaped) -> Result:
    if condition.dtype != bool_:
        raise DTypeError(f"where: expected a bool condition; got {condition.dtype}.")
    return broadcast(op.name, condition.shape, x.shape, y.shape), common_dtype(op, x, y)


def _astype_rule(op: Definition, x: Shaped, *, dtype: DType) -> Result:
    return x.shape, dtype


NEGATIVE = Primitive("negative", unary_rule, NUMBERS)
ABS = Primitive("abs", unary_rule)
SIGN = Primitive("sign", unary_rule, NUMBERS)
FLOOR = Primitive("floor", unary_rule, SMALLEST_FLOAT)
EXP = Primitive("exp", unary_rule, SMALLEST_FLOAT)
LOG = Primitive("log", unary_rule, SMALLEST_FLOAT)
LOG1P = Primitive("log1p", unary_rule, SMALLEST_FLOAT)
SQRT = Primitive("sqrt", unary_rule, SMALLEST_FLOAT)
SIN = Primitive("sin", unary_rule, SMALLEST_FLOAT)
COS = Primitive("cos", unary_rule, SMALLEST_FLOAT)
TANH = Primitive("tanh", unary_rule, SMALLEST_FLOAT)
BITWISE_INVERT = Primitive("bitwise_invert", unary_rule, BITS)

ADD = Primitive("add", binary_rule)
SUBTRACT = Primitive("subtract", binary_rule, NUMBERS)
MULTIPLY = Primitive("multiply", binary_rule)
DIVIDE = Primitive("divide", binary_rule, DEFAULT_FLOAT)
FLOOR_DIVIDE = Primitive("floor_divide", binary_rule, BOOL_AS_INT)
REMAINDER = Primitive("remainder", binary_rule, BOOL_AS_INT)
POW = Primitive("pow", binary_rule, BOOL_AS_INT)
MAXIMUM = Primitive("maximum", binary_rule)
MINIMUM = Primitive("minimum", binary_rule)
BITWISE_AND = Primitive("bitwise_and", binary_rule, BITS)
BITWISE_OR = Primitive("bitwise_or", binary_rule, BITS)
BITWISE_XOR = Primitive("bitwise_xor", binary_rule, BITS)

EQUAL = Primitive("equal", comparison_rule)
NOT_EQUAL = Primitive("not_equal", comparison_rule)
LESS = Primitive("less", comparison_rule)
LESS_EQUAL = Primitive("less_equal", comparison_rule)

WHERE = Primitive("where", _where_rule)
ASTYPE = Primitive("astype", _astype_rule, ANY_DTYPE, {"dtype": DType})
