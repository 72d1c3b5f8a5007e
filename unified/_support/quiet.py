"""Running NumPy without floating-point warnings, which are no part of our contract."""

import contextvars

import numpy as np

_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")

# NumPy keeps its error state in a context variable, so `quiet().run(np.log, x)` silences one
# call for a tenth of the cost of `np.errstate`. The copy lets threads do so at the same time.
# The call sees none of our own context variables, so it is for kernels only.
quiet = _QUIET.copy
