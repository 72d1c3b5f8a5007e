"""The records of `scipy.signal`."""

from typing import Any

import numpy as np

from .record import SciPyRecord

_SIGNAL, _TAPS = [0.3, -1.2, 0.8, 2.0], [0.5, -0.7]
_IMAGE, _WINDOW = [[0.3, -1.2, 0.8], [2.0, 0.4, -0.6]], [[0.5, -0.7], [1.1, 0.2]]
_COMPLEX = ([0.3 + 1j, -1.2, 0.8 - 0.5j], [0.5 - 0.2j, -0.7j])


def _in_each_mode(name: str, *smooth: Any, **options: Any) -> None:
    def use(sp: Any, x: Any, y: Any) -> Any:
        function = getattr(sp.signal, name)
        modes = ("full", "same", "valid")
        return np.concatenate([np.ravel(function(x, y, mode, **options)) for mode in modes])

    SciPyRecord(f"scipy.signal.{name}", use, smooth)


_in_each_mode("convolve", (_SIGNAL, _TAPS))
_in_each_mode("correlate", _COMPLEX)
_in_each_mode("fftconvolve", _COMPLEX)
_in_each_mode("oaconvolve", (_IMAGE, [_TAPS]), axes=1)
SciPyRecord(
    "scipy.signal.convolve2d",
    lambda sp, x, y: sp.signal.convolve2d(x, y, "same", "symm"),
    [(_IMAGE, _WINDOW)],
)
SciPyRecord(
    "scipy.signal.correlate2d",
    lambda sp, x, y, fill: sp.signal.correlate2d(x, y, "same", fillvalue=fill),
    [(_IMAGE, _WINDOW, 0.4)],
)
SciPyRecord(
    "scipy.signal.lfilter",
    lambda sp, b, a, x, zi: np.concatenate(sp.signal.lfilter(b, a, x, zi=zi)),
    [(_TAPS, [1.5, -0.4 + 0.3j, 0.2], _SIGNAL, [0.1, -0.3])],
)
