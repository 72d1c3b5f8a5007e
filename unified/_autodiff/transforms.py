"""Functions that give gradients of functions."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from unified._autodiff.recording import Recording
from unified._autodiff.registry import gradient_registry
from unified._autodiff.tape import match_weights, seed
from unified._autodiff.tape_context import TapeContext
from unified._errors import DTypeError, GradientError
from unified._interface.context import Device
from unified._interface.dtypes import DIFFERENTIABLE, DType, kind
from unified._interface.shapes import Shape
from unified._interface.spec import NamedSpec, describe
from unified._ops.creation import zeros
from unified._support.trees import flatten, leaf_paths
from unified._tensor.access import present_handle
from unified._tensor.conversion import as_tensor, is_array, is_python_scalar
from unified._tensor.dispatch import copy
from unified._tensor.placing import kept_on
from unified._tensor.tensor import Tensor, box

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
    ) -> None:
        self._op = op
        self._recording = Recording(gradient_registry)
        leaves, self._source_structure = flatten(tuple([args[index] for index in positions]))
        # Copies, so that an argument is one source even if the function also closes over it.
        sources = []
        self._sources: dict[int, tuple[Shape, DType, Device]] = {}  # by serial number
        for index, leaf in enumerate(leaves):
            if type(leaf) is not Tensor or leaf._handle.dtype not in DIFFERENTIABLE:
                leaf = self._source(leaf, index, positions)
            sources.append(source := copy(leaf))
            handle = source._handle
            self._sources[handle.serial_number] = (handle.shape, handle.dtype, handle.device)
            self._recording.watch(handle)
        given = dict(zip(positions, self._source_structure.unflatten(sources), strict=True))

        with TapeContext._onto(self._recording) as context:
            try:
                result = fn(*map(given.get, range(len(args)), args), **kwargs)
            finally:
                context._is_open = False  # asyncio tasks that began in the call still have it

        if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
            raise GradientError(
                f"{op}: with has_aux=True the function must return a pair (output, aux); "
                f"got {type(result).__name__}."
            )
        output, aux = result if has_aux else (result, None)
        leaves, self._target_structure = flatten(output)
        targets = [as_tensor(op, leaf) for leaf in leaves]
        self._targets = [_value_of(target) for target in targets]
        self._results: tuple[Any, Any] = (self._target_structure.unflatten(targets), aux)

    @property
    def source_specs(self) -> list[NamedSpec]:
        """The shape and dtype of each leaf that is differentiated."""
        return [NamedSpec(shape, dtype, "") for shape, dtype, _ in self._sources.values()]

    def take_results(self) -> tuple[Any, Any]:
        """Return the output and the aux, and let go of them."""
        results, self._results = self._results, (None, None)
        return results

    def pull_back(self, cotangent: Any, *, keep: bool) -> tuple[Any, ...]:
        """Return the cotangents of the differentiated arguments; None stands for ones."""
        weights = match_weights(self._op, self._target_structure, cotangent)
        return self.pull_back_from(dict(enumerate(weights)), keep=keep)

    def pull_back_from(self, weights: dict[int, Any], *, keep: bool) -> tuple[Any, ...]:
        """Like `pull_back`, from some leaves of the output, by their positions."""
        seeds = [
            (serial, seed(self._op, spec, weights[index]))
            for index, (serial, spec) in enumerate(self._targets)
            if index in weights and spec.dtype in DIFFERENTIABLE
        ]
        found = self._recording.backpropagate(seeds, self._sources, keep=keep)
        gradients = []
        for serial, (shape, dtype, device) in self._sources.items():
            g = copy(box(found[serial])) if serial in found else zeros(shape, dtype)
            gradients.append(g if g._handle.device is device else kept_on(g, device))
        trees: Any = self._source_structure.unflatten(gradients)
        return tuple(trees)

    def _source(self, leaf: Any, index: int, positions: Sequence[int]) -> Tensor:
        tensor = as_tensor(self._op, leaf) if is_array(leaf) or is_python_scalar(leaf) else None
        if tensor is not None and tensor.dtype in DIFFERENTIABLE:
            return tensor
        argument, _, path = leaf_paths(self._source_structure)[index][1:].partition("]")
        raise GradientError(
            f"{self._op}: argument {positions[int(argument)]}{path} is "
            f"{type(leaf).__name__ if tensor is None else describe(tensor)}, and only floats have "
            "gradients. Convert it (write 3.0 for 3), or leave it out of what is differentiated."
        )


def _value_of(tensor: Tensor) -> tuple[int, NamedSpec]:
    """Return what identifies the present value of a tensor, without holding on to it."""
    return present_handle(tensor).serial_number, NamedSpec(tensor.shape, tensor.dtype, "")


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
    if not callable(fn):
        raise DTypeError(f"{op}: expected a function; got {type(fn).__name__}.")
    numbers = tuple(argnums) if isinstance(argnums, tuple | list | range) else (argnums,)
    if not all(type(number) is int for number in numbers):
        raise DTypeError(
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
