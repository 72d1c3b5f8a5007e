"""Functions of NumPy, `math` and `cmath` that work on tensors only inside `wrap_numpy`.

They stay out of `unified._numpy.table`, so that plain tensors behave as released.
"""

import numpy as np

from unified._numpy.table import Function
from unified._wrap_numpy.library import assorted, histograms, polynomials
from unified._wrap_numpy.library.scalars import MATH_FUNCTIONS
from unified._wrap_numpy.library.segments import reduceat
from unified._wrap_numpy.library.series import POLYNOMIAL_FUNCTIONS, counterpart

NUMPY_FUNCTIONS: dict[Function, Function] = {
    np.apply_over_axes: assorted.apply_over_axes,
    np.bincount: histograms.bincount,
    np.histogram: histograms.histogram,
    np.histogram2d: histograms.histogram2d,
    np.histogram_bin_edges: histograms.histogram_bin_edges,
    np.histogramdd: histograms.histogramdd,
    np.i0: assorted.i0,
    np.place: assorted.place,
    np.poly: polynomials.poly,
    np.polydiv: polynomials.polydiv,
    np.polymul: polynomials.polymul,
    np.ravel_multi_index: assorted.ravel_multi_index,
    np.roots: polynomials.roots,
    np.sort_complex: assorted.sort_complex,
    **POLYNOMIAL_FUNCTIONS,
}

__all__ = ["MATH_FUNCTIONS", "NUMPY_FUNCTIONS", "counterpart", "reduceat"]
