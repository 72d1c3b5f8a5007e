"""Refusing a function of PyTorch or JAX whose own gradient rule a check would never run.

Handed our tensors, `torch.autograd.Function.apply` and `jax.custom_vjp` may just call the forward
function. Our rules would then be checked in place of theirs, and any `backward` would pass.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from traceback import walk_tb
from types import FrameType
from typing import Any

import unified as un
from unified._tensor.conversion import is_array

from ._variables import variables_read_by

_TITLES = {"torch": "PyTorch", "jax": "JAX"}
_ARRAY_CLASSES = {"torch": "Tensor", "jax": "Array"}
# By library: the methods that call a function with a rule of its own.
_RULES = {
    "torch": {"Function.apply": "torch.autograd.Function"},
    "jax": {"custom_vjp.__call__": "jax.custom_vjp", "custom_jvp.__call__": "jax.custom_jvp"},
}


def refuse_foreign_arguments(op: str, fn: Callable[..., Any], args: Sequence[Any]) -> None:
    """Raise if `args` hold another library's arrays, and `fn` answers them with such arrays."""
    if _library_of(args) is None:
        return
    results = []
    with suppress(Exception):  # so it is no function of those arrays, and will get tensors
        variables_read_by(lambda: results.append(fn(*args)))
    if library := _library_of(results):
        raise _refusal(op, library, f"the function takes and returns {_TITLES[library]}'s arrays")


@contextmanager
def refusing_foreign_rules(op: str) -> Iterator[None]:
    """Raise if the block hands our tensors to a function that has a rule of PyTorch or JAX."""
    found: list[tuple[str, str]] = []

    # A forward function need not run any op, as in a gradient reversal. Only the call shows.
    def watch(frame: FrameType, event: str, _: Any) -> None:
        library = _package(frame)
        if event == "call" and (rule := _RULES.get(library, {}).get(frame.f_code.co_qualname)):
            arguments = [frame.f_locals.get(name) for name in ("args", "kwargs")]
            if any(isinstance(x, un.Tensor) for x in un.tree_leaves(arguments)):
                found.append((library, f"a {rule} was handed tensors of unified"))

    try:
        with _profiling(watch):
            yield
    except Exception as error:
        if not found:
            _suggest_wrapping(error)
            raise
    if found:
        raise _refusal(op, *found[0])


@contextmanager
def _profiling(watch: Callable[[FrameType, str, Any], None]) -> Iterator[None]:
    before: Any = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield
    finally:
        if hasattr(before, "enable"):  # cProfile's hook is no Python function
            before.enable()
        else:
            sys.setprofile(before)


def is_about_wrapping(error: Exception) -> bool:
    """Tell whether an error says that the function must be wrapped."""
    return any("un.wrap_" in text for text in (str(error), *getattr(error, "__notes__", ())))


def _suggest_wrapping(error: Exception) -> None:
    """Add the remedy to the error of a library that was handed our tensors, and refused them."""
    modules = [str(frame.f_globals.get("__name__")) for frame, _ in walk_tb(error.__traceback__)]
    is_ours = isinstance(error, un.UnifiedError) or any("._bridges." in x for x in modules)
    if not is_ours and isinstance(error, TypeError) and "Tensor" in str(error):
        # Neither leaves its frames in the traceback, but JAX signs its errors.
        library = "jax" if "JAX" in f"{error} {getattr(error, '__notes__', '')}" else "torch"
        if library in sys.modules:
            error.add_note(
                f"If it is a function of {_TITLES[library]}, pass un.wrap_{library}(fn)."
            )


def _refusal(op: str, library: str, what: str) -> un.GradientError:
    return un.GradientError(
        f"{op}: {what}, so {_TITLES[library]}'s own derivatives would not be checked. Pass "
        f"un.wrap_{library}(fn), which runs them."
    )


def _library_of(tree: Any) -> str | None:
    arrays = [x for x in un.tree_leaves(tree) if is_array(x)]
    for library, name in _ARRAY_CLASSES.items():
        cls = getattr(sys.modules.get(library), name, ())  # not imported: there is no such array
        if any(isinstance(x, cls) for x in arrays):
            return library
    return None


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
