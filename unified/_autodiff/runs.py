"""Calling a function under a tape of its own, for `grad` and the other transforms."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from unified._autodiff.pullback import Recorded, pull_back
from unified._autodiff.recording import Recording
from unified._autodiff.registry import gradient_registry
from unified._autodiff.tape import match_weights
from unified._autodiff.tape_context import recorded
from unified._errors import GradientError
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.spec import describe
from unified._ops.creation import zeros
from unified._support.plain_trees import flatten_quickly
from unified._support.trees import Structure, leaf_paths
from unified._tensor.access import present_handle
from unified._tensor.conversion import as_tensor, is_array, is_python_scalar
from unified._tensor.gate import copy
from unified._tensor.idioms import as_scalar
from unified._tensor.placing import kept_on
from unified._tensor.tensor import Tensor
from unified._tensor.variable import with_updates_kept
from unified._tensor.weak import in_place_of


class Run:
    """One call of a function under a tape of its own."""

    def __init__(
        self,
        op: str,
        fn: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        positions: Sequence[int],
        has_aux: bool,
        recording: Recording | None = None,
    ) -> None:
        self._op = op
        self._recording = recording = recording or Recording(gradient_registry)
        leaves, sources, self.source_structure = differentiated(op, args, positions)
        self.sources = [Recorded.of(x._handle) for x in sources]
        self._devices = [x._handle.device for x in sources]
        for x in sources:
            recording.watch(x._handle)
        given = dict(zip(positions, self.source_structure.unflatten(sources), strict=True))
        call = partial(recorded, recording, fn, *map(given.get, range(len(args)), args), **kwargs)
        result = with_updates_kept(call, leaves, sources)
        targets, self._target_structure, aux = split_result(op, result, has_aux)
        self.targets = [Recorded.of(present_handle(target)) for target in targets]
        self._results: tuple[Any, Any] = (self._target_structure.unflatten(targets), aux)

    def take_results(self) -> tuple[Any, Any]:
        """Return the output and the aux, and let go of them."""
        results, self._results = self._results, (None, None)
        return results

    def pull_back(self, cotangent: Any, *, keep: bool) -> tuple[Any, ...]:
        """Return the cotangents of the differentiated arguments; None stands for ones."""
        weights = match_weights(self._op, self._target_structure, cotangent)
        gradients = self.gradients(zip(self.targets, weights, strict=True), keep=keep)
        trees: Any = self.source_structure.unflatten(gradients)
        return tuple(trees)

    def gradients(self, cotangents: Iterable[tuple[Recorded, Any]], *, keep: bool) -> list[Tensor]:
        """Return the gradient of each leaf that is differentiated, given those of some targets."""
        serials = [source.serial_number for source in self.sources]
        found = pull_back(self._recording, cotangents, serials, keep=keep, caller=self._op)
        gradients = []
        for g, source, device in zip(found, self.sources, self._devices, strict=True):
            g = zeros(source.shape, source.dtype) if g is None else g
            gradients.append(as_scalar(g if g._handle.device is device else kept_on(g, device)))
        return gradients


def differentiated(
    op: str, args: Sequence[Any], positions: Sequence[int]
) -> tuple[list[Any], list[Tensor], Structure]:
    """Return the leaves of some arguments, which must be floats, their sources and the structure.

    Sources are copies, so that an argument is one even if the function also closes over it.
    """
    leaves, structure = flatten_quickly(tuple([args[i] for i in positions]), Tensor)
    sources = []
    for index, leaf in enumerate(leaves):
        if type(leaf) is Tensor and leaf._handle.dtype in DIFFERENTIABLE:
            sources.append(copy(leaf))
            continue
        tensor = as_tensor(op, leaf) if is_array(leaf) or is_python_scalar(leaf) else None
        if tensor is None or tensor.dtype not in DIFFERENTIABLE:
            argument, _, path = leaf_paths(structure)[index][1:].partition("]")
            raise GradientError(
                f"{op}: argument {positions[int(argument)]}{path} is "
                f"{type(leaf).__name__ if tensor is None else describe(tensor)}, and only floats "
                "have gradients. Convert it (write 3.0 for 3), or leave it out of what is "
                "differentiated."
            )
        sources.append(in_place_of(leaf, copy(tensor)._handle))
    return leaves, sources, structure


def split_result(op: str, result: Any, has_aux: bool) -> tuple[list[Tensor], Structure, Any]:
    """Return the leaves of a function's output as tensors, their structure, and the aux."""
    if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
        raise GradientError(
            f"{op}: with has_aux=True the function must return a pair (output, aux); "
            f"got {type(result).__name__}."
        )
    output, aux = result if has_aux else (result, None)
    leaves, structure = flatten_quickly(output, Tensor)
    return [as_tensor(op, leaf) for leaf in leaves], structure, aux
