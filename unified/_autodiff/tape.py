"""`GradientTape`, the public interface to recording ops and asking for gradients."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, Literal, Self

from unified._autodiff.pullback import Recorded, pull_back
from unified._autodiff.recording import Recording
from unified._autodiff.registry import Backward, GradientRegistry, gradient_registry
from unified._autodiff.tape_context import TapeContext
from unified._errors import ArgumentError, GradientError, TraceError
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.spec import describe
from unified._interface.stack import Stack, active_stack
from unified._ops.creation import zeros
from unified._support.source import at
from unified._support.trees import Structure, flatten, leaf_paths
from unified._tensor.access import local, present_handle
from unified._tensor.conversion import as_tensor, is_array
from unified._tensor.placing import kept_on
from unified._tensor.tensor import Tensor, TensorLike

Unconnected = Literal["zero", "none", "error"]


class GradientTape:
    """Records the ops that run inside its `with` block, on any backend, to differentiate them.

    It follows what `watch` is given, trainable variables, and all that is computed from those.
    It answers `gradient` once, unless it is `persistent`. Tapes nest.
    """

    __module__ = "unified"

    def __init__(self, persistent: bool = False, registry: GradientRegistry | None = None) -> None:
        if registry is not None and not isinstance(registry, GradientRegistry):
            raise ArgumentError(f"GradientTape: expected a GradientRegistry; got {registry!r}.")
        self._recording = Recording(gradient_registry if registry is None else registry, persistent)
        self._context: TapeContext | None = None
        self._trace = active_stack().trace

    def __enter__(self) -> Self:
        if self._context is not None:
            raise GradientError(
                "GradientTape: this tape is recording already. For a gradient of a gradient, "
                "nest two tapes."
            )
        self._stack("entering")
        self._context = TapeContext(self).__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        context, self._context = self._context, None
        if context is not None:
            context._is_open = False  # asyncio tasks that began in the block still have it
            context.__exit__()

    def watch(self, tree: Any) -> None:
        """Follow each tensor of a tree from its present value on."""
        stack = self._stack("watch")
        leaves, structure = flatten(tree)
        for tensor in _tensors("watch", "what is watched", leaves, structure):
            self._recording.watch_tensor(local(tensor, stack), present_handle(tensor))

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Leave the ops of a `with` block off this tape. Other tapes and tasks go on recording."""
        self._stack("stop_recording")
        with self._recording.paused():
            yield

    def record_operation(
        self,
        name: str,
        inputs: Sequence[TensorLike],
        outputs: Sequence[Tensor],
        backward: Backward | None,
    ) -> None:
        """Record that `outputs` came from `inputs`, with `backward` as their gradient."""
        stack = self._stack("record_operation")
        if backward is not None and not callable(backward):
            raise ArgumentError(
                f"{name}: expected a function or None as backward; got {backward!r}."
            )
        results = _tensors("record_operation", "outputs", *flatten(outputs))
        arguments = [as_tensor("record_operation", leaf) for leaf in flatten(inputs)[0]]
        for tensor in arguments:
            if getattr(tensor, "trainable", False):
                self._recording.watch_tensor(local(tensor, stack), present_handle(tensor))
        serials = self._recording.followed_among(map(present_handle, arguments))
        if any(serials):
            self._recording.add(name, backward, serials, [present_handle(x) for x in results])

    def gradient(
        self,
        targets: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected: Unconnected = "zero",
    ) -> Any:
        """Return the gradient of the sum of `targets`, in a tree like `sources`.

        `output_gradients` weights the targets, None meaning ones. For a source that no target
        depends on, `unconnected` chooses zeros, None or an error.
        """
        stack = self._stack("gradient")
        if self._recording.is_spent:
            raise GradientError(
                "gradient: this tape has answered once, and has freed what it recorded. "
                "Use GradientTape(persistent=True) to ask again."
            )
        if unconnected not in ("zero", "none", "error"):
            raise GradientError(
                f"gradient: expected 'zero', 'none' or 'error' as unconnected; got {unconnected!r}."
            )
        ends, target_structure = flatten(targets)
        ends = _tensors("gradient", "targets", ends, target_structure)
        leaves, structure = flatten(sources)
        starts = _tensors("gradient", "sources", leaves, structure)
        values = [self._source_values(stack, x, structure, i) for i, x in enumerate(starts)]
        weights = match_weights("gradient", target_structure, output_gradients)
        seeds = zip([Recorded.of(present_handle(x)) for x in ends], weights, strict=True)
        wanted = [serial for serials in values for serial in serials]
        found = iter(pull_back(self._recording, seeds, wanted, keep=self._recording.is_persistent))
        gradients = [_total(islice(found, len(serials))) for serials in values]
        for index, source in enumerate(starts):
            if gradients[index] is None and unconnected == "error":
                raise GradientError(
                    f"gradient: no target depends on sources{leaf_paths(structure)[index]} "
                    f"({describe(source)}): it is unconnected."
                )
            if gradients[index] is None and unconnected == "zero":
                gradients[index] = zeros(source.shape, source.dtype)
            gradient = gradients[index]
            if gradient is not None and source._handle.context is stack.handle_context:
                gradients[index] = kept_on(gradient, source.device)
        return structure.unflatten(gradients)

    def _source_values(
        self, stack: Stack, source: Tensor, structure: Structure, index: int
    ) -> list[int]:
        """Return the values whose gradients add up to that of a source."""
        followed, present = self._recording.followed, present_handle(source)
        serials = self._recording.watched_values(local(source, stack))
        if source.dtype not in DIFFERENTIABLE:
            problem = "only floats have gradients. Convert it with astype first."
        elif source._is_variable and (serials or getattr(source, "trainable", False)):
            self._recording.watch_tensor(local(source, stack), present)  # it may be a target
            return self._recording.watched_values(local(source, stack))
        elif serials or present.serial_number in followed:
            return serials or [present.serial_number]
        else:
            problem = (
                "the tape never followed it. Call tape.watch on it before it is used, or make it "
                "a trainable Variable."
            )
        raise GradientError(
            f"gradient: sources{leaf_paths(structure)[index]} is {describe(source)}, and {problem}"
        )

    def _stack(self, act: str) -> Stack:
        """Return the active stack, if this tape can act in it."""
        stack = active_stack()
        if stack.trace is not None and stack.trace is not self._trace:
            raise TraceError(
                f"{act}: a compiled function cannot act on a tape from outside, since its Python "
                f"code does not run at every call. Create the tape inside the function.{at()}"
            )
        return stack


def _tensors(op: str, what: str, leaves: list[Any], structure: Structure) -> list[Tensor]:
    for index, leaf in enumerate(leaves):
        if not isinstance(leaf, Tensor):
            raise GradientError(
                f"{op}: expected tensors in {what}; got {type(leaf).__name__} at "
                f"{leaf_paths(structure)[index] or 'the top'}. A tape can only follow what "
                "un.asarray or un.Variable returns; watch that."
            )
    return leaves


def match_weights(op: str, targets: Structure, weights: Any) -> list[Any]:
    """Return one weight, or None, for each target."""
    if weights is None:
        return [None] * targets.num_leaves
    candidates = [weights]
    if isinstance(weights, list | tuple):
        candidates += [list(weights), tuple(weights)]  # either kind serves for the other
        if targets.is_leaf() and len(weights) == 1 and (weights[0] is None or is_array(weights[0])):
            candidates = [weights[0]]
    elif targets.num_leaves == 1 and is_array(weights):
        return [weights]
    for candidate in candidates:
        try:
            return targets.flatten_up_to(candidate)
        except ValueError as error:
            problem = str(error).partition(";")[0]
    raise GradientError(
        f"{op}: expected one output gradient for each of the {targets.num_leaves} targets, in a "
        f"tree like theirs: {problem}."
    )


def _total(gradients: Iterable[Tensor | None]) -> Tensor | None:
    parts = [gradient for gradient in gradients if gradient is not None]
    return sum(parts[1:], parts[0]) if parts else None
