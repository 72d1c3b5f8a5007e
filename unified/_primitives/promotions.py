"""In which dtype each kind of op runs, following NumPy 2."""

import numpy as np

from unified._interface import dtypes
from unified._interface.definitions import Promotion

NUMBERS: Promotion = {dtype: dtype for dtype in (*dtypes.INTEGERS, *dtypes.FLOATS)}
BITS: Promotion = {dtype: dtype for dtype in (dtypes.bool_, *dtypes.INTEGERS)}
BOOL_AS_INT: Promotion = {dtypes.bool_: dtypes.int8, **NUMBERS}

# The smallest float that holds the input, as for np.exp.
SMALLEST_FLOAT: Promotion = {dtype: np.result_type(dtype, dtypes.float16) for dtype in dtypes.ALL}

# Float64 for all that is not a float yet, as for np.divide and np.mean.
DEFAULT_FLOAT: Promotion = {
    dtype: dtype if dtype in dtypes.FLOATS else dtypes.float64 for dtype in dtypes.ALL
}
