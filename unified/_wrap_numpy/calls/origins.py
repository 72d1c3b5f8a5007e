"""Whose code something is: the wrapped program's, which is rewritten, or a library's."""

import functools
import sys
import sysconfig

from unified._wrap_numpy.session import session

_NEVER_REWRITTEN = frozenset(
    {"numpy", "scipy", "jax", "jaxlib", "torch", "matplotlib", "pandas", "unified"}
)
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_INSTALLED = ("site-packages", "dist-packages")


def is_programs_class(kind: type) -> bool:
    """Tell whether a class belongs to the wrapped program, so that its methods are rewritten."""
    return origin_of(str(getattr(kind, "__module__", "builtins"))) != "library"


@functools.lru_cache(1024)
def origin_of(module: str) -> str:
    """Return "library", "installed" for another package that may be the user's, or "program"."""
    package = module.partition(".")[0]
    file = getattr(sys.modules.get(module), "__file__", None) or _STANDARD_LIBRARY
    if package in _NEVER_REWRITTEN:
        return "library"
    if any(folder in file for folder in _INSTALLED):
        return "installed"
    is_standard = package in sys.stdlib_module_names and file.startswith(_STANDARD_LIBRARY)
    return "library" if is_standard else "program"


def is_of_another_package(module: str) -> bool:
    """Tell whether a module is installed, and not in the package of the wrapped function."""
    return origin_of(module) == "installed" and module.partition(".")[0] != session().package
