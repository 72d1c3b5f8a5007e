"""Mutators of gradient rules. Each is a function from a `Pass` to its wrong gradients."""

from functools import partial

import unified as un

from . import mutator as m
from .backend import Handle
from .kernels import spoil_one
from .mutator import Mutator, among, when

LINEAR = (
    "add subtract negative astype where sum mean reshape permute_dims broadcast_to flip concat "
    "slice update_slice gather scatter scatter_add cumulative_sum conj real imag complex nextafter "
    "fft rfft irfft unfold fold sum_pool"
)
PIECEWISE_LINEAR = "abs relu maximum minimum max min max_pool remainder"


def _scaled(operand, step):
    return step.changed(lambda gradient, x: gradient * m.SCALE, operand)


def scaled_in(dtype, factor, step):
    return step.changed(lambda gradient, x: gradient * factor if x.dtype == dtype else gradient)


def _narrower(step):
    # A wider dtype would change nothing: the tape casts a gradient to its source's.
    narrower = {un.float64: un.float32, un.float32: un.float16, un.complex128: un.complex64}
    return step.changed(lambda g, x: un.astype(g, narrower.get(g.dtype, g.dtype)))


def _in_float32(step):
    def narrow(x):
        dtypes = {un.float64: un.float32, un.complex128: un.complex64}
        return un.astype(x, dtypes.get(x.dtype, x.dtype))

    return step.run_on(narrow, [narrow(g) for g in step.cotangents])


def _dropped(output, step):
    return step.run([un.zeros_like(g) if i == output else g for i, g in enumerate(step.cotangents)])


def _unsigned(g):
    return un.where(un.real(g) < 0, -g, g)


def _nan_becomes_zero(step):
    return step.changed(lambda gradient, x: un.where(un.isnan(gradient), 0, gradient))


def _exchanged(step, values):
    """Swap the entries of two operands, if of one shape: the tape itself refuses a wrong shape."""
    values, inputs = list(values), step.forward.inputs
    i, j = step.op.operands[:2]
    if j < len(inputs) and inputs[i].shape == inputs[j].shape:
        values[i], values[j] = values[j], values[i]
    return values


def _gradients_swapped(step):
    return _exchanged(step, step.run())


def _inputs_swapped(step):
    return step.run(inputs=_exchanged(step, step.forward.inputs))


def _unbroadcast_by(reduce, step):
    """Run the rule on inputs that are broadcast already, and undo that with `reduce`."""
    core, shape = 2 if step.op.name.startswith("matmul") else 0, step.g.shape
    inputs = step.forward.inputs
    full = [
        un.broadcast_to(x, shape[: len(shape) - core] + x.shape[x.ndim - core :]) for x in inputs
    ]
    gradients = []
    for gradient, x in zip(step.run(inputs=full), inputs, strict=True):
        if gradient is not None and gradient.shape != x.shape:
            padded = (1,) * (gradient.ndim - x.ndim) + x.shape
            axes = tuple(i for i, size in enumerate(padded) if size != gradient.shape[i])
            gradient = reduce(gradient, axes, x.shape)
        gradients.append(gradient)
    return gradients


def _unsummed(gradient, axes, shape):
    return gradient


def _first_slice(gradient, axes, shape):
    window = tuple(slice(0, 1) if axis in axes else slice(None) for axis in range(gradient.ndim))
    return un.reshape(un.sum(gradient[window], axes), shape)


def _mean(gradient, axes, shape):
    # Of nothing it stays 0, so that only the factor is wrong.
    return un.reshape((un.mean if gradient.size else un.sum)(gradient, axes), shape)


def _broadcasts(op):
    return (op.is_elementwise and len(op.operands) > 1) or op.name in (
        "matmul",
        "matmul_no_nan",
        "broadcast_to",
    )


def _overwrites(step):
    gradients = step.run()
    handle = step.forward.inputs[step.op.operands[0]].handle
    if isinstance(handle, Handle):  # other backends outlive the fault
        spoil_one(handle.native, -1)
    return gradients


def _second_order_scaled(step):
    def steeper(gradient, x):
        finite = un.where(un.isfinite(gradient), gradient, 0)
        return gradient + (m.SCALE - 1) * (finite - un.stop_gradient(finite))

    return step.changed(steeper)


def _leaks(step):
    (first, *others), g = step.forward.inputs, step.g
    leak = g if g.shape == first.shape else un.broadcast_to(un.sum(g), first.shape)
    return [leak, *[None] * len(others)]


_NO_BROADCASTING = when(lambda op: not _broadcasts(op), "it does not broadcast")

MUTATORS = [
    Mutator("scale", "first gradient scaled", partial(_scaled, 0)),
    Mutator(
        "scale",
        "second gradient scaled",
        partial(_scaled, 1),
        [m.ONE_OPERAND, among("nextafter", "its second gradient is 0")],
    ),
    *[
        Mutator(
            "scale",
            f"{dtype} gradient scaled",
            partial(scaled_in, dtype, by),
            [m.never_takes(dtype)],
        )
        for dtype, by in {un.float32: m.SCALE, **m.HALF_SCALES}.items()
    ],
    Mutator("dtype", "gradient in a narrower dtype", _narrower),
    Mutator("dtype", "float64 computed in float32", _in_float32),
    Mutator("nan", "NaN gradient becomes 0", _nan_becomes_zero),
    Mutator(
        "swap",
        "gradients swapped",
        _gradients_swapped,
        [
            m.ONE_OPERAND,
            among("add", "its two gradients are the same"),
            among("update_slice", "it never runs on operands of one shape"),
        ],
    ),
    Mutator(
        "swap",
        "inputs swapped",
        _inputs_swapped,
        [m.ONE_OPERAND, among(LINEAR, "its rule reads no operand's values")],
    ),
    Mutator("broadcast", "not summed", partial(_unbroadcast_by, _unsummed), [_NO_BROADCASTING]),
    Mutator("broadcast", "one slice", partial(_unbroadcast_by, _first_slice), [_NO_BROADCASTING]),
    Mutator("broadcast", "the mean", partial(_unbroadcast_by, _mean), [_NO_BROADCASTING]),
    Mutator("in-place", "input changed by the backward pass", _overwrites),
    Mutator("cotangent", "cotangent ignored", lambda step: step.run_for(un.ones_like)),
    Mutator("cotangent", "its sign ignored", lambda step: step.run_for(_unsigned)),
    *[
        Mutator(
            "cotangent",
            f"cotangent {output} dropped",
            partial(_dropped, output),
            [when(lambda op, output=output: op.outputs <= output, "it has too few outputs")],
        )
        for output in (1, 2)
    ],
    Mutator(
        "second-order",
        "cut at what the rule keeps",
        lambda step: step.run_on(un.stop_gradient),
        [
            among(LINEAR, "its rule reads no operand's values"),
            among(PIECEWISE_LINEAR, "its slope is a step function"),
        ],
    ),
    Mutator("second-order", "cut at the cotangent", lambda step: step.run_for(un.stop_gradient)),
    Mutator("second-order", "second derivative scaled", _second_order_scaled),
]

# The one mutator for ops that are not differentiable.
LEAK = Mutator(
    "leak",
    "passes a gradient",
    _leaks,
    [when(lambda op: not op.gives_kind("fc"), "tapes follow no result that is not a float")],
)
