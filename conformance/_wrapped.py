"""Asking PyTorch and JAX about faults that their rules show only in a program of their own."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import unified as un
from unified._interface.context import Handles
from unified._support.source import at, user_source

from ._observer import Observer, Step
from ._report import Mismatch

_WRAPPING_OPS = ("wrap_jax", "wrap_torch")  # the starts of their names


def check_wrapped(op: str, backend: un.Context, run: Callable[[Observer], Any]) -> None:
    """Call `run` with an observer to run under, and raise for a wrapped function at fault."""
    found: list[Mismatch] = []
    seen = set()

    def examine(step: Step) -> Handles:
        outputs = step.run()
        function = step.attrs["function"] if step.op.startswith(_WRAPPING_OPS) else None
        if function is not None and function.adjoint is None and function not in seen:
            seen.add(function)
            with suppress(Exception):  # the other checks say why it has no gradient
                arrays = step.arrays(), [y.numpy() for y in outputs]
                if fault := function.library.hidden_fault(function, *arrays):
                    name, source = function.label, user_source()
                    message = f"{op}: the gradient of {name} is wrong: {fault}.{at(source)}"
                    found.append(Mismatch(message, backend.name, name, source))
        return outputs

    with suppress(Exception):
        run(Observer(examine))
    if found:
        raise found[0]
