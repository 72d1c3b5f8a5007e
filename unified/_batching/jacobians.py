"""Whole matrices of derivatives: a backward pass per row, or a forward pass per column."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

from unified._autodiff.forward import as_derivatives
from unified._autodiff.op_log import OpLog
from unified._autodiff.pullback import Recorded
from unified._autodiff.recording import Recording
from unified._autodiff.registry import gradient_registry
from unified._autodiff.runs import Run
from unified._autodiff.tangent_context import push_forward
from unified._autodiff.transforms import Argnums, checked_argnums, named_after, positions_of
from unified._batching.vmap import checked_chunk_size, vmap
from unified._errors import GradientError, TraceError
from unified._interface.dtypes import kind
from unified._interface.spec import describe
from unified._interface.stack import active_stack
from unified._ops.creation import arange, ones, zeros
from unified._ops.manipulation import moveaxis, reshape
from unified._primitives.markers import CUSTOM_GRADIENT
from unified._support.trees import flatten
from unified._tensor.access import present_handle, read
from unified._tensor.dispatch import cast
from unified._tensor.tensor import Tensor, box

Blocks = list[list[Tensor]]  # for each leaf of the output, a block for each leaf of the arguments

# Forward mode traces each custom backward function, in the time of an op on this many elements.
_COST_OF_A_TRANSPOSE = 500_000


def jacobian(
    fn: Callable[..., Any],
    argnums: Argnums = 0,
    has_aux: bool = False,
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Return a function that gives the derivative of each output for each of `args[argnums]`.

    The result is a tree like the outputs, of trees like the arguments. Each leaf has the output's
    axes, and then the argument's. With `has_aux`, it is the pair `(jacobian, aux)`. It uses forward
    mode if there are more outputs than inputs, and takes `chunk_size` rows or columns at a time.
    """
    return _jacobian("jacobian", fn, argnums, has_aux, chunk_size, prefers_forward=False)


def hessian(
    fn: Callable[..., Any],
    argnums: Argnums = 0,
    has_aux: bool = False,
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Return a function that gives the Jacobian of the Jacobian, as forward mode over reverse."""
    slope = _jacobian("hessian", fn, argnums, has_aux, chunk_size, prefers_forward=False)
    return _jacobian("hessian", slope, argnums, has_aux, chunk_size, prefers_forward=True)


def _jacobian(
    op: str,
    fn: Callable[..., Any],
    argnums: Argnums,
    has_aux: bool,
    chunk_size: int | None,
    *,
    prefers_forward: bool,
) -> Callable[..., Any]:
    numbers, chunk_size = checked_argnums(op, fn, argnums), checked_chunk_size(op, chunk_size)

    @named_after(fn)
    def jacobian_of_fn(*args: Any, **kwargs: Any) -> Any:
        recording = Recording(gradient_registry)
        log = OpLog(recording)

        def logged(*args: Any, **kwargs: Any) -> Any:
            return active_stack().transformed(log, partial(fn, *args, **kwargs))

        run = Run(
            op, logged, args, kwargs, positions_of(op, numbers, len(args)), has_aux, recording
        )
        output, aux = run.take_results()
        values, structure = flatten(output)
        for y in values:
            if kind(y.dtype) != "f":
                raise GradientError(
                    f"{op}: the function must return real floats; got {describe(y)}. Return the "
                    "real and imaginary parts of a complex number, and anything else with "
                    "has_aux=True."
                )
        blocks = None
        if not log.has_effects and _suits_forward(run, log, prefers_forward):
            blocks = _by_columns(run, log, [box(present_handle(y)) for y in values], chunk_size)
        trees: Any = map(run.source_structure.unflatten, blocks or _by_rows(run, chunk_size))
        result = structure.unflatten(x[0] if type(argnums) is int else x for x in trees)
        return (result, aux) if has_aux else result

    return jacobian_of_fn


def _suits_forward(run: Run, log: OpLog, prefers_forward: bool) -> bool:
    if not run.sources or any(kind(x.dtype) != "f" for x in run.sources):
        return False
    columns, rows = (sum(prod(x.shape) for x in end) for end in (run.sources, run.targets))
    if prefers_forward or not (type(columns) is type(rows) is int and columns < rows):
        return prefers_forward
    transposes = 0 if active_stack().trace else log.count(CUSTOM_GRADIENT.name)
    return not transposes or (rows - columns) * log.elements > transposes * _COST_OF_A_TRANSPOSE


def _by_rows(run: Run, chunk_size: int | None) -> Blocks:
    def rows(target: Recorded) -> list[Tensor]:
        return _for_each_element(
            target, lambda e: run.gradients([(target, e)], keep=True), chunk_size
        )

    return list(map(rows, run.targets))


def _by_columns(
    run: Run, log: OpLog, outputs: list[Tensor], chunk_size: int | None
) -> Blocks | None:
    """Return None at a custom backward function that forward mode cannot transpose."""
    at_hand = {y._handle.serial_number: y._handle for y in outputs} | log.given

    def columns(source: Recorded) -> list[Tensor]:
        serial, axes = source.serial_number, range(len(source.shape))
        if serial not in at_hand:
            return [zeros(y.shape + source.shape, source.dtype) for y in outputs]

        def column(direction: Tensor) -> list[Tensor]:
            primals, tangents = [box(at_hand[serial])], [read(direction, active_stack())]
            pushed = push_forward(lambda x: log.replay({serial: x[0]}, outputs), primals, tangents)
            return [cast(t, source.dtype) for t in as_derivatives(*pushed)]

        blocks = _for_each_element(source, column, chunk_size)
        return [moveaxis(x, axes, range(-len(axes), 0)) for x in blocks]

    try:
        return list(map(list, zip(*map(columns, run.sources), strict=True)))
    except (GradientError, TraceError):
        return None


def _for_each_element(
    like: Recorded, fn: Callable[[Tensor], list[Tensor]], chunk_size: int | None
) -> list[Tensor]:
    """Return what `fn` gives for each unit tensor of a shape, with that shape's axes in front."""
    if not like.shape:
        return fn(ones((), like.dtype))
    places = arange(prod(like.shape))

    def for_place(place: Tensor) -> list[Tensor]:
        return fn(reshape(cast(places == place, like.dtype), like.shape))

    blocks = vmap(for_place, chunk_size=chunk_size)(places)
    return [reshape(x, like.shape + x.shape[1:]) for x in blocks]
