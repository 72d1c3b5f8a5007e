"""`wrap_jax`: a function of JAX as a function of tensors."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from unified._batching.context import Call
from unified._batching.control import lane_by_lane
from unified._bridges.foreign import Foreign, Library, Positions, foreign_op
from unified._bridges.jax_keys import without_key_type
from unified._bridges.trees import Template, split
from unified._bridges.wrapping import (
    MAX_SIGNATURES,
    as_inputs,
    differ,
    is_data,
    is_input,
    is_output,
    label_of,
    named_like,
    values_at_hand,
)
from unified._errors import check_functions
from unified._interface.dtypes import (
    DIFFERENTIABLE,
    Array,
    as_dtype,
    complex128,
    float64,
    int64,
    uint64,
)
from unified._interface.plugins import get_backend
from unified._interface.spec import TensorSpec
from unified._interface.stack import active_stack, root_stack
from unified._ops.checks import in_range
from unified._primitives.custom import CustomOp
from unified._support.caching import BoundedCache
from unified._tensor.tensor import Tensor


def wrap_jax(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Return a JAX function as a function of trees of tensors, with JAX's own derivatives.

    As under `jax.jit`, it is traced once per signature. It runs with 64 bits if JAX is set to, or
    if an argument has 64-bit floats. On the `jax` backend it becomes part of the same XLA program.
    """
    check_functions("wrap_jax", fn)
    known: BoundedCache[tuple[Foreign, Template]] = BoundedCache(MAX_SIGNATURES)

    def call(tree: Any, crosses: Callable[[Any], bool]) -> Callable[[], Any]:
        leaves, arguments = split(tree, crosses, jax.tree.flatten)
        tensors, specs = as_inputs(label_of(fn), list(map(without_key_type, leaves)))
        is_wide = jax.config.jax_enable_x64 or any(map(_has_wide_floats, specs))  # type: ignore[attr-defined]
        if not is_wide:
            tensors = [_checked_for_32_bits(x) for x in tensors]
        key = arguments.key, is_wide, *[(x.shape, x.dtype, x.weak) for x in specs]
        found = known.get(key)
        if found is None or (found[0].library.op is _EAGER and active_stack().trace):
            run = _Flat(fn, arguments, specs, is_wide)
            found = known.put(key, run.examined(None if crosses is is_input else tensors))
        function, result = found
        return lambda: result.filled(function(*tensors))

    @named_like(fn)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        try:
            run = call((args, kwargs), is_input)
        except _NEEDS_VALUES:
            run = None
        return (run or call((args, kwargs), is_data))()  # its floats fixed, or else without jit

    return wrapped


# Beside JAX's own errors for a tracer, those for one in a static argument.
_NEEDS_VALUES = (TypeError, ValueError, jax.errors.JAXIndexError, jax.errors.UnexpectedTracerError)


class _Flat:
    """The user's function on a list of arrays."""

    def __init__(
        self, fn: Any, arguments: Template, specs: list[TensorSpec], is_wide: bool
    ) -> None:
        self._fn, self._arguments, self._specs, self._is_wide = fn, arguments, specs, is_wide

    def __call__(self, *arrays: Any) -> list[Any]:
        return self._called(*arrays)[0]

    def examined(self, tensors: Sequence[Tensor] | None) -> tuple[Foreign, Template]:
        """Find out what it returns: by tracing, or if that fails, from the values of `tensors`."""
        results: list[Template] = []

        def outputs(*arrays: Any) -> list[Any]:
            found, result = self._called(*arrays)
            results.append(result)
            return found

        specs = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in self._specs]
        with jax.enable_x64(True):
            try:
                found, op = jax.eval_shape(outputs, *specs), _TRACED
            except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
                if tensors is None or (values := values_at_hand(tensors)) is None:
                    raise
                found, op = outputs(*map(jnp.asarray, values)), _EAGER
        label, library = label_of(self._fn), _Jax(op, self._is_wide)
        returned = [TensorSpec(x.shape, as_dtype(label, x.dtype)) for x in found]
        return Foreign(library, label, self, self._specs, returned), results[-1]

    def _called(self, *arrays: Any) -> tuple[list[Any], Template]:
        given = [_narrowed(x, self._is_wide) for x in arrays]
        with jax.enable_x64(self._is_wide):
            given = [_weakened(x) if s.weak else x for x, s in zip(given, self._specs, strict=True)]
            args, kwargs = self._arguments.filled(given)
            leaves, result = split(self._fn(*args, **kwargs), is_output, jax.tree.flatten)
            return [jnp.asarray(without_key_type(x)) for x in leaves], result


def _has_wide_floats(spec: TensorSpec) -> bool:
    return spec.dtype in (float64, complex128) and not spec.weak


def _checked_for_32_bits(x: Tensor) -> Tensor:
    """JAX would wrap a larger integer without a word."""
    if x.dtype not in (int64, uint64):
        return x
    limits = np.iinfo(np.int32 if x.dtype == int64 else np.uint32)
    return in_range(x, limits.min, limits.max + 1, "wrap_jax without jax_enable_x64", "number")


def _narrowed(x: Any, is_wide: bool) -> Any:
    with jax.enable_x64(is_wide):
        dtype = jax.dtypes.canonicalize_dtype(x.dtype)
    with jax.enable_x64(True):
        return lax.convert_element_type(x, dtype)


def _weakened(x: Any) -> Any:
    """Return a scalar that takes the precision of the array it meets, as a Python number does."""
    return lax.full_like(jnp.asarray(np.zeros((), x.dtype).item()), x)


class _Jax(Library):
    """JAX's gradient of a complex number is the conjugate of ours."""

    name = "JAX"

    def __init__(self, op: CustomOp, is_wide: bool) -> None:
        self.op, self._is_wide = op, is_wide

    def pull(
        self, of: Foreign, arrays: Sequence[Any], wanted: Positions, cotangents: Mapping[int, Any]
    ) -> Sequence[Any]:
        with jax.enable_x64(self._is_wide):  # for the rules that JAX traces only now
            moved = [_narrowed(arrays[i], self._is_wide) for i in wanted]
            _, pullback = jax.vjp(partial(_part, of, arrays, wanted, list(cotangents)), *moved)
            found = pullback([_narrowed(g, self._is_wide).conj() for g in cotangents.values()])
        return _as_specified([g.conj() for g in found], [of.inputs[i] for i in wanted])

    def push(
        self, of: Foreign, arrays: Sequence[Any], tangents: Mapping[int, Any], wanted: Positions
    ) -> Any:
        fn = partial(_part, of, arrays, tuple(tangents), wanted)
        at, along = ([_narrowed(x[i], self._is_wide) for i in tangents] for x in (arrays, tangents))
        # A `custom_vjp` has no forward mode, and inside `jit` it says so only when it is lowered.
        with jax.enable_x64(self._is_wide), suppress(TypeError):
            traced = jax.make_jaxpr(partial(jax.jvp, fn))(at, along)
            if "custom_lin" not in str(traced):
                return _as_specified(jax.jvp(fn, at, along)[1], [of.outputs[i] for i in wanted])
        return None

    def any_cotangent(self, spec: TensorSpec) -> Any:
        with jax.enable_x64(True):  # zeros, at which a rule that clips them does not
            return jnp.zeros(spec.shape, spec.dtype)

    def hidden_fault(
        self, of: Foreign, inputs: Sequence[Array], outputs: Sequence[Array]
    ) -> str | None:
        moving, kept = (
            tuple([i for i, x in enumerate(arrays) if x.dtype in DIFFERENTIABLE])
            for arrays in (inputs, outputs)
        )
        with jax.enable_x64(True):
            arrays = [_narrowed(jnp.asarray(x), self._is_wide) for x in inputs]
        with jax.enable_x64(self._is_wide):
            fn = jax.jit if self.op is _TRACED else lambda fn: fn
            under_vjp = fn(lambda *xs: jax.vjp(partial(_part, of, arrays, moving, kept), *xs)[0])
            found = under_vjp(*[arrays[i] for i in moving])
        if differ([outputs[i] for i in kept], list(map(np.asarray, found))):
            return "the value that its rule returns is not the value of the function"
        return None


def _part(
    of: Foreign, arrays: Sequence[Any], moving: Positions, kept: Sequence[int], *moved: Any
) -> list[Any]:
    """Return some outputs of a function, with other values for some inputs."""
    given = dict(zip(moving, moved, strict=True))
    outputs = of.run(*[given.get(i, x) for i, x in enumerate(arrays)])
    return [_narrowed(outputs[i], jax.config.jax_enable_x64) for i in kept]  # type: ignore[attr-defined]


def _as_specified(arrays: Sequence[Any], specs: Sequence[TensorSpec]) -> list[Any]:
    with jax.enable_x64(True):
        return [x.astype(spec.dtype) for x, spec in zip(arrays, specs, strict=True)]


def _inline(*arrays: Any, function: Foreign) -> tuple[Any, ...]:
    return tuple(function.run(*arrays))


def _by_xla(*arrays: Array, function: Foreign) -> tuple[Array, ...]:
    """On another backend, borrow the executables of our `jax` backend."""
    stack = root_stack(get_backend("jax"))
    outputs = stack.operation(_TRACED.name).execute(*map(stack.constant, arrays), function=function)
    return tuple([x.numpy() for x in outputs])


def _without_jit(*arrays: Array, function: Foreign) -> tuple[Any, ...]:
    with jax.enable_x64(True):
        return tuple(function.run(*map(jnp.array, arrays)))


def _by_vmap(call: Call) -> list[Tensor]:
    function, size = call.attrs["function"], call.batch.size
    if type(size) is not int:
        return lane_by_lane(call)
    axes = tuple([0 if is_batched else None for _, is_batched in call.inputs])
    if (axes, size) not in function.derived:
        inputs = [TensorSpec(x.shape, x.dtype) for x, _ in call.inputs]
        outputs = [TensorSpec((size, *x.shape), x.dtype) for x in function.outputs]
        run = jax.vmap(function.run, axes)
        function.derived[axes, size] = Foreign(
            function.library, function.label, run, inputs, outputs
        )
    return list(function.derived[axes, size](*[x for x, _ in call.inputs]))


_TRACED = foreign_op("wrap_jax", {"numpy": _by_xla, "jax": _inline})
_TRACED._batching_rule = _by_vmap
_EAGER = foreign_op("wrap_jax_eagerly", {"numpy": _without_jit})  # for one that branches on values
