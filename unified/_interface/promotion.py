"""In which dtype each kind of op runs, following NumPy 2."""

from collections.abc import Callable

from unified._interface.dtypes import (
    DType,
    float16,
    float32,
    float64,
    int8,
    is_half,
    kind,
    promote_types,
)


class Promotion(dict[DType, DType]):
    """Maps the common dtype of an op's arguments to the dtype that its kernel gets.

    It accepts the dtypes of `kinds`, and raises `KeyError` for the others. Entries are added on
    first use, so a fast path that asks with `get` misses once for each dtype.
    """

    def __init__(self, kinds: str, choose: Callable[[DType], DType] = lambda dtype: dtype) -> None:
        self.kinds = kinds
        self._choose = choose

    def __missing__(self, dtype: DType) -> DType:
        if kind(dtype) not in self.kinds:
            raise KeyError(dtype)
        return self.setdefault(dtype, self._choose(dtype))


def _bool_as_int(dtype: DType) -> DType:
    return int8 if dtype.kind == "b" else dtype


def _smallest_float(dtype: DType) -> DType:
    return promote_types(dtype, float16) if dtype.kind in "biu" else dtype


def _default_float(dtype: DType) -> DType:
    return float64 if dtype.kind in "biu" else dtype


def _full_float(dtype: DType) -> DType:
    return float32 if is_half(dtype) else _default_float(dtype)


ANY_DTYPE = Promotion("biufc")
ORDERED = Promotion("biuf")
NUMBERS = Promotion("iufc")
REAL_NUMBERS = Promotion("iuf")
BOOLS = Promotion("b")
BITS = Promotion("biu")
INTEGERS = Promotion("iu")
COMPLEX = Promotion("c")

BOOL_AS_INT = Promotion("biufc", _bool_as_int)
REAL_BOOL_AS_INT = Promotion("biuf", _bool_as_int)
BITS_AS_INT = Promotion("biu", _bool_as_int)

# The smallest float that holds an integer, as for np.exp.
SMALLEST_FLOAT = Promotion("biufc", _smallest_float)
REAL_SMALLEST_FLOAT = Promotion("biuf", _smallest_float)

# Float64 for an integer, as for np.divide and np.mean.
DEFAULT_FLOAT = Promotion("biufc", _default_float)
REAL_DEFAULT_FLOAT = Promotion("biuf", _default_float)

# Like DEFAULT_FLOAT, with float32 for half precision, which LAPACK and SciPy lack.
FULL_FLOAT = Promotion("biufc", _full_float)
REAL_FULL_FLOAT = Promotion("biuf", _full_float)
