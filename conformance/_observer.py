"""A wrapper that hands each op to a function, and the means to run a single op again."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import unified as un
from unified._interface.context import Handles
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import Array
from unified._interface.stack import active_stack
from unified._tensor.access import read
from unified._tensor.composition import Composition


class Step(NamedTuple):
    """An op that is about to run."""

    op: str
    inputs: Sequence[un.TensorHandle]
    attrs: Mapping[str, Any]

    @property
    def is_marker(self) -> bool:
        return DEFINITIONS[self.op].is_marker

    @property
    def composition(self) -> Composition | None:
        definition = DEFINITIONS[self.op]
        return definition if isinstance(definition, Composition) else None

    def arrays(self) -> list[Array]:
        """Return the values of the inputs."""
        return [handle.numpy() for handle in self.inputs]

    def run(self) -> Handles:
        """Run the op on the active context; in a hook, that is what lies below the observer."""
        return active_stack().operation(self.op).execute(*self.inputs, **self.attrs)

    def run_parts(self) -> Handles:
        """Run the ops that a composition is made of on the active context."""
        assert self.composition is not None
        return self.composition._expand(active_stack(), self.inputs, self.attrs)

    def call(self, *tensors: un.Tensor) -> list[un.Tensor]:
        """Run the op on other inputs."""
        handles = [read(tensor, active_stack()) for tensor in tensors]
        return [un.Tensor(handle) for handle in self._replace(inputs=handles).run()]

    def run_on(self, backend: un.Context, arrays: Sequence[Array]) -> list[Array]:
        """Return the values of the op for `arrays`, computed on `backend`."""
        with un.backend(backend):
            return [tensor.numpy() for tensor in self.call(*map(un.asarray, arrays))]


Hook = Callable[[Step], Handles]


class Observer(un.WrapperContext):
    """Lets `hook` run each op, so it may look at the results, or give others."""

    name = "observer"
    _wants_sources: ClassVar[bool] = True

    def __init__(self, hook: Hook) -> None:
        super().__init__()
        self._hook = hook

    def wrap(self, operation: un.Operation) -> un.Operation:
        return _Hooked(operation.name, self._hook)


class _Hooked(un.Operation):
    def __init__(self, name: str, hook: Hook) -> None:
        self.name = name
        self._hook = hook

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        return self._hook(Step(self.name, inputs, attrs))
