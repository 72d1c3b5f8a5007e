"""Roots and fixed points. SciPy's tolerances are tight, since its results are differenced."""

from typing import Any

import numpy as np

from .record import SciPyRecord

_SCALAR, _VECTOR = [(0.7, 1.3)], [([0.3, 0.9],)]


def _cubic(x: Any, a: Any, b: Any) -> Any:
    return x**3 + a * x - b


def _coupled(x: Any, p: Any) -> Any:
    return x + 0.3 * np.sin(x[::-1]) * p - p**2


SciPyRecord(
    "scipy.optimize.brentq",
    lambda sp, a, b: sp.optimize.brentq(lambda x: _cubic(x, a, b), 0, 2, xtol=1e-15),
    _SCALAR,
)
SciPyRecord(
    "scipy.optimize.bisect",
    lambda sp, a, b: sp.optimize.bisect(_cubic, 0, 2, args=(a, b), xtol=1e-16),
    _SCALAR,
)
SciPyRecord(
    "scipy.optimize.root_scalar",
    lambda sp, a, b: sp.optimize.root_scalar(_cubic, (a, b), bracket=(0, 2), xtol=1e-15).root,
    _SCALAR,
)
SciPyRecord(
    "scipy.optimize.newton",
    lambda sp, a, b: sp.optimize.newton(_cubic, 1.0, lambda x, a, b: 3 * x**2 + a, (a, b), 1e-14),
    _SCALAR,
)
SciPyRecord(
    "scipy.optimize.fsolve",
    lambda sp, p: sp.optimize.fsolve(_coupled, np.ones(2), args=(p,), xtol=1e-13),
    _VECTOR,
)
SciPyRecord(
    "scipy.optimize.root",
    lambda sp, p: sp.optimize.root(lambda x: _coupled(x, p), p, method="lm", tol=1e-14).x,
    _VECTOR,
)
SciPyRecord(
    "scipy.optimize.fixed_point",
    lambda sp, p: sp.optimize.fixed_point(
        lambda x: x - _coupled(x, p), np.ones(2), xtol=1e-14, method="iteration"
    ),
    _VECTOR,
)
