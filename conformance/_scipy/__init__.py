"""A record for each function of `unified.scipy`, in a file or a folder per module of SciPy.

They import much of SciPy, so each is loaded only when a name asks for it.
"""

from importlib import import_module
from pkgutil import iter_modules

from .record import SCIPY_RECORDS

PREFIX = "scipy"


def is_scipy(name: object) -> bool:
    """Tell whether a name stands for functions of `unified.scipy`, rather than for an op."""
    return isinstance(name, str) and name.partition(".")[0] == PREFIX


def names_near(name: str) -> list[str]:
    """Load the records of the module that `name` is in, or else all, and return the names known."""
    modules = [x.name for x in iter_modules(__path__) if x.name != "record"]
    chosen = [module for module in modules if _is_under(name, f"{PREFIX}.{module}")] or modules
    for module in chosen:
        import_module(f"{__name__}.{module}")
    return sorted(SCIPY_RECORDS)


def names_under(prefix: str) -> list[str]:
    """Return the names of the records that are called `prefix`, or lie under it."""
    return [name for name in names_near(prefix) if _is_under(name, prefix)]


def _is_under(name: str, prefix: str) -> bool:
    return f"{name}.".startswith(f"{prefix}.")
