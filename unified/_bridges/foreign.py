"""A function of another library as one of our ops, whose derivatives that library takes.

Each derivative is such a function again, which runs the original anew. So every order, every
transform and every backend needs only the one rule here.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from unified._autodiff.recording import SelectiveBackward
from unified._autodiff.registry import Backward, ForwardOperation, gradient_registry
from unified._errors import DTypeError
from unified._interface.dtypes import Array
from unified._interface.spec import TensorSpec
from unified._ops.creation import zeros
from unified._primitives.custom import CustomOp
from unified._tensor.dispatch import apply_many
from unified._tensor.tensor import Tensor

# A function from a library's arrays, by position, to a list of them.
Native = Callable[..., Sequence[Any]]
Positions = tuple[int, ...]


class Library(ABC):
    """How one library runs a function and differentiates it, in our convention for complex numbers.

    It can differentiate the results of `pull` and `push` again.
    """

    name: str
    op: CustomOp

    @abstractmethod
    def pull(
        self, of: Foreign, arrays: Sequence[Any], wanted: Positions, cotangents: Mapping[int, Any]
    ) -> Sequence[Any]:
        """Return the gradients of the `wanted` inputs, given those of some outputs by position."""

    @abstractmethod
    def push(
        self, of: Foreign, arrays: Sequence[Any], tangents: Mapping[int, Any], wanted: Positions
    ) -> Any:
        """Return the tangents of the `wanted` outputs, or None if it has no forward mode."""

    @abstractmethod
    def any_cotangent(self, spec: TensorSpec) -> Any:
        """Return a cotangent at which to differentiate a backward function, which is linear."""

    @abstractmethod
    def hidden_fault(
        self, of: Foreign, inputs: Sequence[Array], outputs: Sequence[Array]
    ) -> str | None:
        """For the checkers: describe a fault of a rule that shows only inside the library."""


class Foreign:
    """A function of a library's arrays, for inputs of fixed shapes and dtypes.

    A derivative is linear in its inputs from `primal_count` on, and `adjoint` gives its transpose
    in those. If the function is not pure, `replay` repeats a call from its inputs and its last
    output.
    """

    replay: Foreign | None = None
    adjoint: Callable[[], Foreign] | None = None

    def __init__(
        self,
        library: Library,
        label: str,
        run: Native,
        inputs: Sequence[TensorSpec],
        outputs: Sequence[TensorSpec],
    ) -> None:
        self.library, self.label, self.run = library, label, run
        self.inputs, self.outputs, self.primal_count = list(inputs), list(outputs), len(inputs)
        self.derived: dict[Any, Foreign] = {}

    def __call__(self, *tensors: Tensor) -> list[Tensor]:
        return apply_many(self.library.op, *tensors, function=self) if self.outputs else []

    def __repr__(self) -> str:
        return f"<{self.library.name} function {self.label}>"

    def __reduce__(self) -> NoReturn:
        raise DTypeError(f"pickle: a graph that holds the {repr(self)[1:-1]} cannot be saved.")

    def backward(self, inputs: Positions, outputs: Positions) -> Foreign:
        """Return the function from all inputs and some outputs' cotangents to some gradients."""

        def run(arrays: Sequence[Any], cotangents: Sequence[Any]) -> Sequence[Any]:
            given = dict(zip(outputs, cotangents, strict=True))
            return self.library.pull(self, arrays, inputs, given)

        takes, gives = [self.outputs[i] for i in outputs], [self.inputs[i] for i in inputs]
        adjoint = partial(self.forward, inputs, outputs)
        return self._linear(("backward", inputs, outputs), run, takes, gives, adjoint)

    def forward(self, inputs: Positions, outputs: Positions) -> Foreign:
        """Return the function from all inputs and the tangents of some to those of some outputs."""
        backward = self.backward(inputs, outputs)
        takes, gives = backward.outputs, backward.inputs[len(self.inputs) :]

        def run(arrays: Sequence[Any], tangents: Sequence[Any]) -> Sequence[Any]:
            given = dict(zip(inputs, tangents, strict=True))
            if (found := self.library.push(self, arrays, given, outputs)) is not None:
                return list(found)
            point = [*arrays, *map(self.library.any_cotangent, gives)]
            cotangents = tuple(range(len(arrays), len(point)))
            return self.library.pull(backward, point, cotangents, dict(enumerate(tangents)))

        return self._linear(("forward", inputs, outputs), run, takes, gives, lambda: backward)

    def _linear(
        self,
        key: Any,
        run: Callable[[Sequence[Any], Sequence[Any]], Sequence[Any]],
        takes: Sequence[TensorSpec],
        gives: Sequence[TensorSpec],
        adjoint: Callable[[], Foreign],
    ) -> Foreign:
        if key in self.derived:
            return self.derived[key]
        count, inputs = len(self.inputs), [*self.inputs, *takes]
        made = Foreign(
            self.library, self.label, lambda *x: run(x[:count], x[count:]), inputs, gives
        )
        made.primal_count, made.adjoint = count, adjoint
        return self.derived.setdefault(key, made)


def foreign_op(name: str, kernels: Mapping[str, Any], *, stateful: bool = False) -> CustomOp:
    """Define an op that runs its attribute `function`, a `Foreign`."""
    gradient_registry.register(name, _rule)
    return CustomOp(name, kernels, lambda *specs, function: function.outputs, stateful)


def _rule(op: ForwardOperation) -> Backward:
    function: Foreign = op.attrs["function"].replay or op.attrs["function"]
    arity, inputs = len(op.inputs), [*op.inputs, *op.outputs[len(function.outputs) :]]
    count, skipped = function.primal_count, op.skip_input_indices
    wanted = tuple([i for i in range(min(count, arity)) if i not in skipped])
    linear = [i for i in range(count, arity) if i not in skipped]

    def backward(*gradients: Tensor | None) -> list[Tensor | None]:
        # The library knows no rule that zero beats NaN, so it must not see an unused output.
        given = {i: g for i, g in enumerate(gradients) if g is not None}
        found: dict[int, Tensor] = {}
        if wanted:
            results = function.backward(wanted, tuple(given))(*inputs, *given.values())
            found.update(zip(wanted, results, strict=True))
        if linear and function.adjoint:  # forward mode needs this part to be free of those inputs
            specs = enumerate(function.outputs)
            every = [given[i] if i in given else zeros(y.shape, y.dtype) for i, y in specs]
            found.update(enumerate(function.adjoint()(*inputs[:count], *every), count))
        return [found.get(i) for i in range(arity)]

    return SelectiveBackward(backward)
