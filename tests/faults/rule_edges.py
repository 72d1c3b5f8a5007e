"""Mutators of gradient rules that are wrong only at an edge."""

from functools import partial

import unified as un
from unified._primitives.indexing import GATHER, SCATTER
from unified._tensor.dispatch import apply

from . import mutator as m
from .mutator import Mutator, among, when
from .rules import LINEAR


def _spoiled_where(mask, gradient):
    return un.where(mask, un.astype(~(abs(gradient) > 0.5), gradient.dtype), gradient)


def _wrong_at(is_edge, step):
    return step.changed(lambda gradient, x: _spoiled_where(is_edge(x), gradient))


def _tied_operands(step):
    x, y = (step.forward.inputs[i] for i in step.op.operands)
    return step.run([un.where(x == y, 2 * step.g, step.g)])


def _ties_not_shared(step):
    axes = step.forward.attrs["axis"]
    return step.changed(
        lambda gradient, x: gradient * un.sum(gradient != 0, axes, dtype=x.dtype, keepdims=True)
    )


def _repeats_count_once(step):
    x, *indices = step.forward.inputs
    return [apply(SCATTER, un.zeros_like(x), step.g, *indices), *[None] * len(indices)]


def _overwritten_values_count(step):
    gradients = step.run()
    gradients[1] = apply(GATHER, step.g, *step.forward.inputs[2:])
    return gradients


def _first_in_window_wins(step):
    def untied(x):
        return x - 1e-9 * un.reshape(un.arange(x.size, dtype=x.dtype), x.shape)

    x = untied(step.forward.inputs[0])
    return step.run(inputs=[x], outputs=[un.nn.max_pool(x, **step.forward.attrs)])


def _gaps_of_zero_divided_by(step):
    handle = step.forward.inputs[0].handle
    try:
        is_tied = m.has_repeated_values(step.op, handle.numpy())
    except un.TraceError:
        is_tied = False
    return step.changed(lambda gradient, x: gradient * un.nan if is_tied else gradient)


_AT_TIES = {
    **dict.fromkeys(m.SPECTRA, _gaps_of_zero_divided_by),
    "max_pool": _first_in_window_wins,
    "max": _ties_not_shared,
    "min": _ties_not_shared,
    "gather": _repeats_count_once,
    "scatter": _overwritten_values_count,
}


def _wrong_at_ties(step):
    if step.op.is_elementwise and len(step.op.operands) == 2:
        return _tied_operands(step)
    return _AT_TIES[step.op.name](step) if step.op.name in _AT_TIES else step.run()


def _has_no_ties(op):
    return op.name not in _AT_TIES and not (op.is_elementwise and len(op.operands) == 2)


def _poisoned(is_poison, step):
    """Put NaN for the zeros that an IEEE product of cotangent and slope would not keep."""
    slopes = step.run_for(un.ones_like)
    return [
        None if right is None else un.where((right == 0) & is_poison(step, slope), un.nan, right)
        for right, slope in zip(step.run(), slopes, strict=True)
    ]


def _slope_is_not_finite(step, slope):
    return ~un.isfinite(slope)


def _cotangent_is_infinite(step, slope):
    if step.op.is_elementwise and slope.shape == step.g.shape:
        return (slope == 0) & un.isinf(step.g)
    return (slope == 0) & un.any(un.stack([un.any(un.isinf(g)) for g in step.cotangents]))


def _wrong_if_empty(step):
    if all(x.size for x in (*step.cotangents, *step.forward.inputs)):
        return step.run()
    x = step.forward.inputs[step.op.operands[0]]
    if all(gradient is None for gradient in step.run()):
        return [x[..., None]]
    return step.changed(lambda gradient, x: gradient + 1 if x.size else gradient[..., None])


def _wrong_if_large(step):
    if max(x.size for x in (*step.cotangents, *step.forward.inputs)) < m.LARGE:
        return step.run()
    return step.changed(
        lambda gradient, x: _spoiled_where(
            un.reshape(un.arange(x.size) == x.size - 1, x.shape), gradient
        )
    )


_FINITE_SLOPE = among(
    f"{LINEAR} relu maximum minimum max min max_pool", "its slope is always finite"
)
_NO_ZERO_SLOPE = among(
    "add subtract negative astype sum mean reshape permute_dims flip concat scatter_add "
    "cumulative_sum conj real imag complex fold sin erfinv nextafter",
    "its slope is never 0",
)

MUTATORS = [
    Mutator("edge", "wrong at 0, or a kink there", partial(_wrong_at, lambda x: x == 0)),
    Mutator("edge", "wrong at an infinity", partial(_wrong_at, un.isinf)),
    Mutator("edge", "wrong at ties", _wrong_at_ties, [when(_has_no_ties, "nothing in it can tie")]),
    Mutator(
        "edge",
        "cotangent 0 times slope inf is NaN",
        partial(_poisoned, _slope_is_not_finite),
        [_FINITE_SLOPE],
    ),
    Mutator(
        "edge",
        "cotangent inf times slope 0 is NaN",
        partial(_poisoned, _cotangent_is_infinite),
        [_NO_ZERO_SLOPE, among("broadcast_to", "its slope is 0 only with no cotangent")],
    ),
    Mutator("edge", "wrong for empty input", _wrong_if_empty),
    Mutator("edge", "wrong from 4,096 elements up", _wrong_if_large),
]
