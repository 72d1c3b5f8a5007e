"""Markers: ops that pass values on unchanged, to tell a tape or a compiler something."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, Unpack

from unified._interface.context import (
    Context,
    Handles,
    Operation,
    OperationFrom,
    next_serial_number,
)
from unified._interface.definitions import Definition, Result
from unified._interface.devices import TRACED, as_device
from unified._interface.graph import Graph
from unified._interface.guard import renewed
from unified._interface.promotion import ANY_DTYPE
from unified._interface.spec import Shaped
from unified._interface.traits import Traits
from unified._primitives.elementwise import unary_rule

Value = TypeVar("Value")


class Marker(Definition):
    """An op whose outputs are its first inputs. It stays a node until a graph is lowered."""

    is_marker = True

    def __init__(
        self, name: str, attrs: Mapping[str, Any] | None = None, **traits: Unpack[Traits]
    ) -> None:
        super().__init__(name, unary_rule, ANY_DTYPE, attrs, **traits)

    def passed_on(self, inputs: Sequence[Value], attrs: Mapping[str, Any]) -> Sequence[Value]:
        """Return the inputs that become the outputs."""
        return inputs[: attrs.get("count", 1)]

    def output_types(self, inputs: Sequence[Shaped], attrs: Mapping[str, Any]) -> Sequence[Result]:
        return [(x.shape, x.dtype) for x in self.passed_on(inputs, attrs)]

    def _portable(self, backend: Context) -> Operation:
        return OperationFrom(self.name, self._aliases if self.attrs else _alias_of_first)

    def _aliases(self, inputs: Handles, attrs: Mapping[str, Any]) -> Handles:
        return tuple([handle.new_alias() for handle in self.passed_on(inputs, attrs)])


def _alias_of_first(inputs: Handles, attrs: Mapping[str, Any]) -> Handles:
    return (inputs[0].new_alias(),)


class _ToDevice(Marker):
    def _portable(self, backend: Context) -> Operation:
        def transfer(inputs: Handles, attrs: Mapping[str, Any]) -> Handles:
            (x,), device = inputs, as_device(self.name, attrs["device"], backend)
            if device in (x.device, TRACED):
                return (x.new_alias(),)
            mark = next_serial_number()
            return (renewed(backend.transfer(x, device), mark),)

        return OperationFrom(self.name, transfer)


IDENTITY = Marker("identity")
STOP_GRADIENT = Marker("stop_gradient")

# Inputs: a variable's new value, and its old one. The gradient goes to the old one, which is how a
# variable's gradient sums over all its reads, also within one compiled call.
ASSIGN = Marker("assign", arity=2)

# Passes on all `count` inputs. A compiler may not look through it, so what a checkpoint computes
# again from them is not merged with the first time.
BARRIER = Marker("barrier", {"count": int}, arity=None, output_count=None)

# A compiled function runs on one device, and moves only its results.
TO_DEVICE = _ToDevice("to_device", {"device": str})

# Lets a compiler split an axis, and the work on it, over the devices of all processes.
SHARD = Marker("shard", {"axis": int}, works_along_axes=True)

# The inputs are, in order: the `count` results of the function, its `arity` arguments, the other
# values that it used, and the values saved for `backward`. `backward` is a `Closure`, or a graph
# from the saved values, the outputs and their cotangents to the gradient of each argument.
CUSTOM_GRADIENT = Marker(
    "custom_gradient",
    {"count": int, "arity": int, "label": str, "backward": Callable},
    arity=None,
    output_count=None,
)
# A backward function may call the function that it belongs to, so tracing it might never end.
# Beyond this order of derivative, `backward` is None.
MAX_TRACED_ORDER = 4


def saved_count(attrs: Mapping[str, Any]) -> int:
    """Return how many of the last inputs of a custom gradient's node are saved for `backward`."""
    backward = attrs["backward"]
    return len(backward.inputs) - 2 * attrs["count"] if type(backward) is Graph else 0


def label_of(op: str, attrs: Mapping[str, Any]) -> str:
    """Return what users know an op as. One that stands for their function goes by that name."""
    if op == CUSTOM_GRADIENT.name:
        return str(attrs["label"])
    return str(getattr(attrs.get("function"), "label", op))  # as from `wrap_torch`
