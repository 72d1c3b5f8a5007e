"""SciPy's functions, with its names and signatures, for tensors. They differentiate and compile.

Inside `wrap_numpy`, a call of SciPy's own function reaches the one here.
"""

import typing as _typing
from importlib import import_module as _import_module

if _typing.TYPE_CHECKING:
    from unified.scipy import (
        integrate,
        interpolate,
        linalg,
        optimize,
        signal,
        sparse,
        special,
        stats,
    )
else:  # or type checkers would accept any name

    def __getattr__(name: str) -> _typing.Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _import_module(f"{__name__}.{name}")


__all__ = ["integrate", "interpolate", "linalg", "optimize", "signal", "sparse", "special", "stats"]
