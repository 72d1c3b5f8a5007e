"""The JAX kernel of each op: a table, with a function wherever XLA differs from NumPy."""

from collections.abc import Callable
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Ints = tuple[int, ...]
Kernel = Callable[..., Array]


def _is_float(x: Array) -> bool:
    return bool(x.dtype.kind == "f")


def _broadcasting(kernel: Kernel) -> Kernel:
    """Broadcast explicitly, which works whatever the user has set `jax_numpy_rank_promotion` to."""

    def broadcast(*inputs: Array) -> Array:
        shape = np.broadcast_shapes(*[x.shape for x in inputs])
        return kernel(
            *[
                lax.broadcast_in_dim(x, shape, range(len(shape) - x.ndim, len(shape)))
                for x in inputs
            ]
        )

    return broadcast


def _in_float32(kernel: Kernel) -> Kernel:
    """Compute float16 in float32 and round once, as NumPy does."""

    def widened(x: Array, *others: Array, **attrs: Any) -> Array:
        if x.dtype != np.float16:
            return kernel(x, *others, **attrs)
        inputs = [y.astype(np.float32) if _is_float(y) else y for y in (x, *others)]
        return kernel(*inputs, **attrs).astype(np.float16)

    return widened


def sign(x: Array) -> Array:
    return jnp.where(x == 0, 0, jnp.sign(x))  # XLA keeps the sign of -0.0


def _opaque(x: Array) -> Array:
    """Hide from XLA's algebra where `x` came from. On a CPU this costs nothing at run time."""
    hidden: Array = lax.optimization_barrier(x)
    return hidden


def divide(x: Array, y: Array) -> Array:
    # XLA would multiply by the reciprocal of a broadcast divisor, so that 49. / 49 < 1, and turn
    # x / y / y into x / (y * y), which overflows.
    return lax.div(_opaque(x), _opaque(y))


def log1p(x: Array) -> Array:
    # XLA's float64 is off by up to 120 units in the last place near -0.4.
    return (
        jnp.where(x < -0.3, jnp.log(1 + x), jnp.log1p(x)) if x.dtype == np.float64 else jnp.log1p(x)
    )


def multiply_no_nan(a: Array, b: Array) -> Array:
    return jnp.where((a == 0) | (b == 0), jnp.zeros_like(a), a * b)


def floor_divide(x: Array, y: Array) -> Array:
    if not _is_float(x):
        return jnp.where(y == 0, 0, jnp.floor_divide(x, y))
    rest = lax.rem(x, y)
    quotient = divide(x - rest, y)
    quotient = jnp.where((rest != 0) & ((y < 0) != (rest < 0)), quotient - 1, quotient)
    whole = jnp.floor(quotient)
    whole = jnp.where(quotient - whole > 0.5, whole + 1, whole)  # the division was inexact
    plain = divide(x, y)
    return jnp.where(y == 0, plain, jnp.where(quotient == 0, jnp.copysign(0, plain), whole))


def remainder(x: Array, y: Array) -> Array:
    rest = jnp.remainder(x, y)
    return jnp.where(rest == 0, jnp.copysign(0, y), rest) if _is_float(x) else rest


def power(x: Array, y: Array) -> Array:
    if _is_float(x):
        return lax.pow(x, y)

    # Square and multiply over every bit: JAX's own integer power looks only at the lowest six.
    def step(_: int, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        result, base, bits = state
        return jnp.where(bits & 1, result * base, result), base * base, bits >> 1

    result: Array = lax.fori_loop(0, 8 * x.dtype.itemsize, step, (jnp.ones_like(x), x, y))[0]
    return result


# XLA's own maximum loses NaN when it is fused into a long reduction.
def maximum(x: Array, y: Array) -> Array:
    return jnp.where((x > y) | (x != x), x, y)


def minimum(x: Array, y: Array) -> Array:
    return jnp.where((x < y) | (x != x), x, y)


def _keeping_nan(reduction: Kernel) -> Kernel:
    """XLA's max and min lose NaN from 4,096 elements up."""

    def reduce(x: Array, *, axis: Ints, keepdims: bool) -> Array:
        result = reduction(x, axis, keepdims=keepdims)
        if not _is_float(x):
            return result
        return jnp.where(jnp.any(x != x, axis, keepdims=keepdims), np.nan, result)

    return reduce


def astype(x: Array, *, dtype: np.dtype[Any]) -> Array:
    if x.dtype == np.float64 and dtype == np.float16:
        return _to_odd_float32(x).astype(dtype)
    if not _is_float(x) or dtype.kind not in "iu":
        return x.astype(dtype)
    # XLA saturates. NumPy, on x86, converts to a signed integer of 32 or 64 bits, which is the
    # least one if the value does not fit, and then wraps.
    signed = np.iinfo(np.int64 if dtype.itemsize == 8 or dtype == np.uint32 else np.int32)
    x = x.astype(np.float32) if x.dtype == np.float16 else x
    fits = jnp.abs(x) < -float(signed.min)
    result = jnp.where(fits, x.astype(signed.dtype), signed.min).astype(dtype)
    if dtype == np.uint64:
        return jnp.where(x >= 2.0**64, 0, jnp.where(x >= 2.0**63, x.astype(dtype), result))
    return result


def _to_odd_float32(x: Array) -> Array:
    """XLA goes to float16 through float32. If an inexact value ends in 1, that rounds only once."""
    bits = lax.bitcast_convert_type(x, np.uint64)
    dropped = np.uint64((1 << 29) - 1)
    odd = jnp.where(bits & dropped, (bits & ~dropped) | (dropped + 1), bits)
    return lax.bitcast_convert_type(odd, np.float64).astype(np.float32)


def matmul(a: Array, b: Array) -> Array:
    if a.ndim != b.ndim:
        ndim = max(a.ndim, b.ndim)
        a, b = (x.reshape((1,) * (ndim - x.ndim) + x.shape) for x in (a, b))
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)  # the default on a GPU is TF32


def tanh_slope(x: Array) -> Array:
    # With no division, XLA fuses it into the product that follows; tanh(x) is the forward pass's.
    return jnp.exp(-2 * jnp.abs(x)) * jnp.square(1 + jnp.abs(jnp.tanh(x)))


def slice_from(x: Array, start: Array, *, span: Ints, step: Ints) -> Array:
    """`slice`, with the start as an operand, so that one executable serves every position."""
    return lax.slice(lax.dynamic_slice(x, list(start), span), (0,) * x.ndim, span, step)


def update_slice_from(x: Array, values: Array, start: Any, *, span: Ints, step: Ints) -> Array:
    """`update_slice`, with the start as an operand."""
    if not values.size:
        return x
    if max(step, default=1) > 1:
        strided = tuple(slice(None, None, stride) for stride in step)
        values = lax.dynamic_slice(x, list(start), span).at[strided].set(values)
    return lax.dynamic_update_slice(x, values, list(start))


def update_slice(x: Array, values: Array, *, start: Ints, stop: Ints, step: Ints) -> Array:
    return update_slice_from(x, values, start, span=spans(start, stop), step=step)


def spans(start: Ints, stop: Ints) -> Ints:
    return tuple([end - first for first, end in zip(start, stop, strict=True)])


def gather(x: Array, *indices: Array) -> Array:
    indices = tuple(jnp.broadcast_arrays(*indices))
    if not x.size:
        return jnp.zeros(indices[0].shape + x.shape[len(indices) :], x.dtype)
    return x.at[indices].get(mode="clip", wrap_negative_indices=False)


def scatter(x: Array, values: Array, *indices: Array) -> Array:
    if not values.size:
        return x
    indices = tuple(jnp.broadcast_arrays(*indices))
    if indices[0].size > 1:
        # XLA does not say which value stays where an index repeats: send all but the last outside.
        tickets = jnp.arange(prod(indices[0].shape)).reshape(indices[0].shape)
        last = jnp.zeros(x.shape[: len(indices)], tickets.dtype).at[indices].max(tickets)
        indices = (jnp.where(last[indices] == tickets, indices[0], len(x)), *indices[1:])
    return x.at[indices].set(values, mode="drop", wrap_negative_indices=False)


def scatter_add(x: Array, values: Array, *indices: Array) -> Array:
    if not values.size:
        return x
    target = x.at[tuple(jnp.broadcast_arrays(*indices))]
    return target.add(values, mode="drop", wrap_negative_indices=False)


KERNELS: dict[str, Kernel] = {
    "negative": jnp.negative,
    "abs": jnp.abs,
    "sign": sign,
    "floor": jnp.floor,
    "exp": jnp.exp,
    "log": lambda x: jnp.log(_opaque(x)),  # not log(exp(x)) = x, nor log(x**y) = y * log(x)
    "log1p": log1p,
    "sqrt": lambda x: jnp.sqrt(_opaque(x)),  # not sqrt(x * x) = abs(x)
    "sin": jnp.sin,
    "cos": jnp.cos,
    "tanh": jnp.tanh,
    "bitwise_invert": jnp.invert,
    "add": _broadcasting(jnp.add),
    "subtract": _broadcasting(jnp.subtract),
    "multiply": _broadcasting(jnp.multiply),
    "divide": _broadcasting(divide),
    "floor_divide": _broadcasting(_in_float32(floor_divide)),
    "remainder": _broadcasting(_in_float32(remainder)),
    "pow": _broadcasting(power),
    "maximum": _broadcasting(maximum),
    "minimum": _broadcasting(minimum),
    "bitwise_and": _broadcasting(jnp.bitwise_and),
    "bitwise_or": _broadcasting(jnp.bitwise_or),
    "bitwise_xor": _broadcasting(jnp.bitwise_xor),
    "equal": _broadcasting(jnp.equal),
    "not_equal": _broadcasting(jnp.not_equal),
    "less": _broadcasting(jnp.less),
    "less_equal": _broadcasting(jnp.less_equal),
    "where": _broadcasting(lax.select),
    "astype": astype,
    "sum": lambda x, *, axis, keepdims: jnp.sum(x, axis, x.dtype, keepdims=keepdims),
    "max": _keeping_nan(jnp.max),
    "min": _keeping_nan(jnp.min),
    "argmax": lambda x, *, axis: lax.argmax(x, axis, np.int64),
    "argmin": lambda x, *, axis: lax.argmin(x, axis, np.int64),
    "matmul": _in_float32(matmul),
    "reshape": lambda x, *, shape: lax.reshape(x, shape),
    "permute_dims": lambda x, *, axes: lax.transpose(x, axes),
    "broadcast_to": lambda x, *, shape: jnp.broadcast_to(x, shape),
    "flip": lambda x, *, axis: lax.rev(x, axis),
    "concat": lambda *parts, axis: jnp.concatenate(parts, axis),
    "slice": lambda x, *, start, stop, step: lax.slice(x, start, stop, step),
    "update_slice": update_slice,
    "gather": gather,
    "scatter": scatter,
    "scatter_add": _in_float32(scatter_add),
    # Compositions
    "multiply_no_nan": _broadcasting(multiply_no_nan),
    "tanh_slope": _in_float32(tanh_slope),
}
