"""`grad`, `value_and_grad` and `vjp`, and the parts that the other transforms share with them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, wraps
from typing import Any

from unified._autodiff.pullback import Recorded, pull_back
from unified._autodiff.recording import Recording
from unified._autodiff.registry import gradient_registry
from unified._autodiff.tape import match_weights
from unified._autodiff.tape_context import recorded
from unified._errors import ArgumentError, GradientError, check_functions
from unified._interface.dtypes import DIFFERENTIABLE, kind
from unified._interface.spec import describe
from unified._ops.creation import zeros
from unified._support.trees import Structure, flatten_unless_flat, leaf_paths
from unified._tensor.access import present_handle
from unified._tensor.conversion import as_tensor, is_array, is_python_scalar
from unified._tensor.dispatch import copy
from unified._tensor.idioms import as_scalar
from unified._tensor.placing import kept_on
from unified._tensor.tensor import Tensor
from unified._tensor.variable import with_updates_kept
from unified._tensor.weak import in_place_of

Argnums = int | Sequence[int]


def value_and_grad(
    fn: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Return a function that gives the scalar `fn(*args)`, and its gradient for `args[argnums]`.

    Those arguments are trees of floats, and several `argnums` give a tuple. With `has_aux`, `fn`
    returns `(scalar, aux)`, and so the result is `((scalar, aux), gradient)`.
    """
    return _value_and_grad("value_and_grad", fn, argnums, has_aux)


def grad(fn: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """Return a function that gives the gradient alone, or `(gradient, aux)` with `has_aux`."""
    both = _value_and_grad("grad", fn, argnums, has_aux)

    @named_after(fn)
    def gradient_of_fn(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return gradient_of_fn


def vjp(fn: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `fn(*primals)`, and a function from its cotangent to a tuple of the primals'.

    That function can be called many times. With `has_aux`, the `aux` that `fn` returns comes third.
    """
    run = Run("vjp", fn, primals, {}, range(len(primals)), has_aux)

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        return run.pull_back(cotangent, keep=True)

    output, aux = run.take_results()
    return (output, pullback, aux) if has_aux else (output, pullback)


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
    leaves, structure = flatten_unless_flat(tuple([args[i] for i in positions]), Tensor)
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
    leaves, structure = flatten_unless_flat(output, Tensor)
    return [as_tensor(op, leaf) for leaf in leaves], structure, aux


def _value_and_grad(
    op: str, fn: Callable[..., Any], argnums: Argnums, has_aux: bool
) -> Callable[..., tuple[Any, Any]]:
    numbers = checked_argnums(op, fn, argnums)

    @named_after(fn)
    def value_and_gradient_of_fn(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        run = Run(op, fn, args, kwargs, positions_of(op, numbers, len(args)), has_aux)
        value, aux = run.take_results()
        if not isinstance(value, Tensor) or value.shape or kind(value.dtype) != "f":
            got = describe(value) if isinstance(value, Tensor) else type(value).__name__
            raise GradientError(
                f"{op}: the function must return a float scalar; got {got}. Sum it, take its real "
                "part, use un.vjp, or pass has_aux=True if it returns more."
            )
        gradients = run.pull_back(None, keep=False)
        output = (value, aux) if has_aux else value
        return output, gradients[0] if type(argnums) is int else gradients

    return value_and_gradient_of_fn


def checked_argnums(op: str, fn: Any, argnums: Any) -> tuple[int, ...]:
    """Return the numbers of the arguments for which a function is to be differentiated."""
    check_functions(op, fn)
    numbers = tuple(argnums) if isinstance(argnums, tuple | list | range) else (argnums,)
    if not all(type(number) is int for number in numbers):
        raise ArgumentError(
            f"{op}: expected an int or a sequence of ints as argnums; got {argnums!r}."
        )
    return numbers


def positions_of(op: str, numbers: Sequence[Any], count: int) -> list[int]:
    """Return argument numbers counted from the front, for a call with `count` arguments."""
    if not all(-count <= number < count for number in numbers):
        raise GradientError(
            f"{op}: argnums is {list(numbers)}, and the call has {count} positional arguments. "
            "Pass what is differentiated by position."
        )
    positions = [number % count for number in numbers]
    if len(set(positions)) < len(positions):
        raise GradientError(f"{op}: argnums names an argument twice: {list(numbers)}.")
    return positions


def named_after(fn: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a transformed function the name and parameters of `fn`, and none of its state."""
    return wraps(fn, updated=())
