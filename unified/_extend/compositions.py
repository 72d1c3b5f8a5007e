"""Compositions that users define."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, overload

from unified._autodiff.define_op import define_op
from unified._autodiff.registry import Rule, gradient_registry
from unified._errors import AlreadyExistsError, ArgumentError, DTypeError, ShapeError, TraceError
from unified._graph.tracing import trace
from unified._interface.context import Context, Handles, Operation, OperationFrom, TensorHandle
from unified._interface.definitions import DEFINITIONS, Definition, Result
from unified._interface.dtypes import Array
from unified._interface.floats import default_real
from unified._interface.graph import CONSTANT
from unified._interface.host import host_backend
from unified._interface.spec import Shaped, TensorSpec, describe
from unified._interface.stack import Stack, root_stack
from unified._primitives.custom import CustomOp
from unified._support.caching import BoundedCache, exact_key
from unified._tensor.access import read
from unified._tensor.composition import Composition
from unified._tensor.dispatch import copy
from unified._tensor.tensor import Tensor, box

Function = Callable[..., Any]

_MAX_SIGNATURES = 64


@overload
def composition(body: Function, /) -> Function: ...
@overload
def composition(
    *,
    name: str | None = None,
    gradient: Rule | None = None,
    infer: Function | None = None,
    replace: bool = False,
) -> Callable[[Function], Function]: ...
def composition(
    body: Function | None = None,
    /,
    *,
    name: str | None = None,
    gradient: Rule | None = None,
    infer: Function | None = None,
    replace: bool = False,
) -> Function:
    """Make the decorated function one op, by default under the function's name.

    Gradient rules, batching rules, passes and a backend's kernels attach to that name, and without
    them the body runs. It takes tensors by position and attributes by keyword, and returns a tensor
    or a tuple of them. The other arguments are as for `define_op`, but without `infer` the shapes
    come from tracing the body.
    """
    if body is None:
        return partial(_define, name=name, gradient=gradient, infer=infer, replace=replace)
    return _define(body, name, gradient, infer, replace)


def _define(body: Any, name: Any, gradient: Any, infer: Any, replace: bool) -> Function:
    if not callable(body):
        raise ArgumentError(
            f"composition: expected a function; got {body!r:.60}. Give a name as name=..."
        )
    name = getattr(body, "__name__", None) if name is None else name
    if not isinstance(name, str) or not name or name == "<lambda>":
        raise ArgumentError(f"composition: expected a string as name=...; got {name!r}.")
    for what, value in (("gradient", gradient), ("infer", infer)):
        if value is not None and not callable(value):
            raise ArgumentError(
                f"composition: expected a function or None as {what}; got {value!r}."
            )
    old = DEFINITIONS.get(name)
    if name == CONSTANT or (old is not None and not isinstance(old, CustomOp)):
        raise AlreadyExistsError(f"composition: {name!r} is a built-in op. Pick another name.")
    if not replace and (old is not None or (gradient is not None and name in gradient_registry)):
        raise AlreadyExistsError(
            f"composition: the name {name!r} is taken. Pass replace=True to redefine it."
        )
    # The function from `define_op` runs whichever custom op has the name at each call.
    run = define_op(name, {"numpy": body}, gradient, infer, replace)
    CustomComposition(name, body, infer)
    return wraps(body)(run)


class CustomComposition(Composition, CustomOp):
    """A composition that, like any custom op, has free attributes and can be redefined."""

    def __init__(self, name: str, body: Function, infer: Function | None) -> None:
        self.kernels = {}
        self._body, self._infer = body, infer
        self._traced: BoundedCache[Any] = BoundedCache(_MAX_SIGNATURES)
        Definition.__init__(self, name, _output_types, output_count=None)

    def _declared(self, inputs: Sequence[Shaped], attrs: Mapping[str, Any]) -> Any:
        if self._infer is not None:
            return super()._declared(inputs, attrs)
        return self._traced_specs(inputs, attrs)

    def _expand(
        self, stack: Stack, inputs: Sequence[TensorHandle], attrs: Mapping[str, Any]
    ) -> Handles:
        self._traced_specs(inputs, attrs)  # for its checks

        def run() -> Handles:
            outputs = _as_tuple(self._body(*map(box, inputs), **attrs))
            # An op gives new values, and the body may return an input, or one tensor twice.
            return tuple([read(copy(x), stack) for x in outputs])

        return stack.call(run)

    def host_kernel(self, backend: str) -> Callable[..., Any]:
        def on_host(*arrays: Array, **attrs: Any) -> tuple[Array, ...]:
            host = host_backend()
            outputs = self._expand(root_stack(host), list(map(host.take_array, arrays)), attrs)
            return tuple([x.numpy() for x in outputs])

        return on_host

    def _portable(self, backend: Context) -> Operation:
        return OperationFrom(self.name, partial(_run, self.name, backend))

    def _traced_specs(self, inputs: Sequence[Shaped], attrs: Mapping[str, Any]) -> Any:
        """Return what the body gives for inputs like these: one spec, or a tuple of them."""
        types = [(x.shape, x.dtype) for x in inputs]
        key: Hashable = (DEFINITIONS.generation, default_real(), exact_key(dict(attrs)), *types)
        return self._traced.get(key) or self._traced.put(key, self._trace(types, attrs))

    def _trace(self, types: Sequence[Result], attrs: Mapping[str, Any]) -> Any:
        returned = []

        def flat(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
            returned.append(self._body(*tensors, **attrs))
            outputs = _as_tuple(returned[0])
            if not outputs or not all(isinstance(x, Tensor) for x in outputs):
                raise DTypeError(
                    f"{self.name}: the body of a composition must return a tensor, or a tuple of "
                    f"them; got {returned[0]!r:.80}."
                )
            return outputs

        parameters = [TensorSpec(*x) for x in types]
        traced = trace(self.name, flat, parameters, check_bounds=True)
        if traced.captured:  # tapes and compiled functions see only the inputs of an op
            raise TraceError(
                f"{self.name}: the body of a composition cannot close over a tensor or a variable "
                f"({describe(traced.captured[0])}). Pass it as an input, or use a NumPy array."
            )
        if traced.graph.has_effects:
            raise TraceError(
                f"{self.name}: the body of a composition cannot run a stateful op or a collective, "
                "since a compiler may merge or drop its calls. Use a plain function."
            )
        self.must_run |= traced.graph._must_run  # its checks are never optimised away
        specs = tuple([TensorSpec(x.shape, x.dtype) for x in traced.results])
        if self._infer is not None:
            self._check_against_infer(specs, self.output_types(parameters, attrs))
        return specs[0] if isinstance(returned[0], Tensor) else specs

    def _check_against_infer(self, found: Sequence[TensorSpec], expected: Sequence[Result]) -> None:
        if [(x.shape, x.dtype) for x in found] != list(expected):
            raise ShapeError(
                f"{self.name}: `infer` says {', '.join(describe(TensorSpec(*x)) for x in expected)}"
                f", but the body returns {', '.join(map(describe, found))}. Mend one of them."
            )


def _output_types(op: Definition, /, *inputs: Shaped, **attrs: Any) -> list[Result]:
    return list(op.output_types(inputs, attrs))


def _as_tuple(result: Any) -> tuple[Any, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def _run(name: str, backend: Context, inputs: Handles, attrs: Mapping[str, Any]) -> Handles:
    op = DEFINITIONS[name]  # looked up now, so that a redefinition reaches prepared operations
    if isinstance(op, CustomComposition):
        return op._expand(root_stack(backend), inputs, attrs)
    operation = op._portable(backend)
    assert operation is not None
    return operation.execute(*inputs, **attrs)
