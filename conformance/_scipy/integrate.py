"""Differential equations, and integrals of samples."""

from typing import Any

import numpy as np

from .record import SciPyRecord

_PROBLEM = [([1.0, 0.2], 0.8, [0.1, 0.2, 0.3])]
_SAMPLES = [([0.3, 0.9, -0.6, 0.4], [0.0, 0.5, 1.2, 1.4])]
_ODD_SAMPLES = [(np.cos(np.arange(10.0)).reshape(2, 5), np.arange(5.0) ** 2)]


def _pendulum(t: Any, y: Any, rate: Any) -> Any:
    return np.stack([y[1], t - rate * np.sin(y[0])])


def _solved(sp: Any, y0: Any, rate: Any, t: Any) -> Any:
    options = {"rtol": 1e-12, "atol": 1e-12, "args": (rate,), "method": "DOP853"}
    return sp.integrate.solve_ivp(_pendulum, (t[0], t[2]), y0, t_eval=t[1:], **options).y


def _at_times(sp: Any, y0: Any, rate: Any, t: Any) -> Any:
    return sp.integrate.odeint(_pendulum, y0, t, (rate,), rtol=1e-12, atol=1e-12, tfirst=True)


SciPyRecord("scipy.integrate.solve_ivp", _solved, _PROBLEM, tolerance=1e-10)
SciPyRecord("scipy.integrate.odeint", _at_times, _PROBLEM, tolerance=1e-10)
SciPyRecord(
    "scipy.integrate.trapezoid",
    lambda sp, y, x: sp.integrate.trapezoid(y, x),
    _SAMPLES,
    _ODD_SAMPLES,
)
SciPyRecord(
    "scipy.integrate.cumulative_trapezoid",
    lambda sp, y, x: sp.integrate.cumulative_trapezoid(y, x, initial=0),
    _SAMPLES,
    _ODD_SAMPLES,
)
SciPyRecord(
    "scipy.integrate.simpson", lambda sp, y, x: sp.integrate.simpson(y, x), _SAMPLES, _ODD_SAMPLES
)
