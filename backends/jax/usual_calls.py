"""The usual call of a compiled graph as generated Python, with no loop and no call of a helper.

That halves what we add to JAX's own call. The source holds only names that are made here.
"""

from collections.abc import Callable
from inspect import unwrap
from typing import Any

import jax

import unified as un
from unified.extend import annotation, next_serial_number

from .._shared.types import Executable
from .devices import device_names
from .executable import Failure
from .handles import HostNumber, JaxHandle

_MAX_VALUES = 64  # with more, the source takes longer to compile than many calls save
_HELPERS = {
    "Failure": Failure, "HostNumber": HostNumber, "JaxHandle": JaxHandle, "annotation": annotation,
    "config": jax.config, "new": object.__new__, "next_serial_number": next_serial_number,
    "__name__": __name__,
}  # fmt: skip
_CALL = """
def run({handles}):
    if usual.call is not None and not ({is_unusual}):
        try:
            [{arrays}] = usual.call({natives})
        except Failure as failure:
            raise failure.error from failure.error.__cause__
        except usual.refusals:
            pass
        else:{results}
            return ({outputs})
    return general({handles})
"""
_RESULT = """
            y{i} = new(JaxHandle)
            y{i}.shape = shape{i}
            y{i}.dtype = dtype{i}
            y{i}.context = context
            y{i}.native = a{i}
            y{i}.place = None
            y{i}.serial_number = next_serial_number()"""


class Usual:
    """The executable for arrays on the first device, with default settings."""

    __slots__ = ("call", "refusals")

    def __init__(self) -> None:
        self.call: Callable[..., Any] | None = None
        self.refusals: tuple[type[Exception], ...] = ()  # after which the general call tries again

    def take(self, compiled: Callable[..., Any]) -> None:
        """Call JAX directly if all that `compiled` adds is to deal with its refusals to start."""
        bare = unwrap(compiled)
        self.refusals = () if bare is compiled else (ValueError, jax.errors.JaxRuntimeError)
        self.call = bare


def with_usual_case(
    general: Executable, context: un.Context, graph: un.Graph, usual: Usual
) -> Executable:
    """Return `general`, but quicker where `usual` serves, once `general` has compiled that."""
    inputs, outputs = range(len(graph.inputs)), range(len(graph.outputs))
    if len(inputs) + len(outputs) > _MAX_VALUES:
        return general
    tests = ["annotation('matmul_precision')", *[f"h{i}.context is not context" for i in inputs]]
    if len(device_names()) > 1:
        tests += [
            "config.jax_default_device is not None",
            *[f"h{i}.place is not None" for i in inputs],
        ]
    for i, spec in enumerate(graph.inputs):
        if not spec.shape and spec.dtype == un.float64:
            tests.append(f"(type(h{i}) is HostNumber and h{i}.is_new)")
    source = _CALL.format(
        handles=", ".join(f"h{i}" for i in inputs),
        is_unusual=" or ".join(tests),
        natives=", ".join(f"h{i}.native" for i in inputs),
        arrays=", ".join(f"a{i}" for i in outputs),
        results="".join(_RESULT.format(i=i) for i in outputs),
        outputs="".join(f"y{i}, " for i in outputs),
    )
    known: dict[str, Any] = dict(_HELPERS, general=general, context=context, usual=usual)
    for i, spec in enumerate(graph.outputs):
        known |= {f"shape{i}": spec.shape, f"dtype{i}": spec.dtype}
    exec(source, known)
    run: Executable = known.pop("run")  # or it would be in a cycle with its globals
    return run
