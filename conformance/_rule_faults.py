"""Finding the op whose gradient rule is wrong.

The function runs at a point, and a small step to either side. That gives the change of every value
in it, so each op's rule can be asked, alone, to explain its outputs' change from its inputs'.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import unified as un
from unified._interface.context import Handles
from unified._interface.dtypes import DIFFERENTIABLE, Array
from unified._primitives.markers import ASSIGN, STOP_GRADIENT, label_of
from unified._support.source import Source, running_rule, user_source

from . import _tolerances as tolerances
from ._differences import Disagreement, moved, norm
from ._dtypes import inner, widest
from ._kernel_faults import Fault
from ._observer import Hook, Observer, Step
from ._problem import Problem, noise_like

_SPECTRA = {
    "eig": 0,
    "eigh": 0,
    "eigvalsh": 0,
    "svd": 1,
    "svdvals": 0,
}  # which output has the values
_TIE_EPSILONS = 64  # as in the rules
_WEIGHED_CUTS = 32  # each costs two runs
_NOTABLE = 0.01  # a cut matters if it has this share of the largest effect of any
_ASSIGNED = (
    "an assignment to a variable cuts the gradient: none passes through the new value, and a later "
    "read counts as one of the old. To differentiate through the update, keep it in a tensor"
)


class _Entry(NamedTuple):
    step: Step
    outputs: Handles
    source: Source
    rule: tuple[str, Source] | None  # the op whose gradient this one is part of


class _Log(NamedTuple):
    inputs: set[int]  # their serial numbers
    entries: list[_Entry]
    outputs: list[Array]


class _Cut(NamedTuple):
    rank: int  # a cut within a rule is a fault; one in the function may be meant, and harmless
    fault: Fault
    place: int  # of the op in the log
    inputs: dict[int, un.TensorHandle]  # those of its inputs that pass no gradient


def find_rule_fault(
    problem: Problem, backend: un.Context, found: Disagreement, run: Hook = Step.run
) -> Fault | None:
    """Return the first op with a wrong rule, or else the place where the gradient is cut."""
    sides = [moved(problem, found.direction, x * found.step) for x in (0, 1, -1)]
    centre, above, below = (_log(side, backend, run) for side in sides)
    known, cuts = centre.inputs, []
    logs = zip(centre.entries, above.entries, below.entries, strict=False)
    for place, (entry, high, low) in enumerate(logs):
        step = entry.step
        if not _signature(entry) == _signature(high) == _signature(low):
            break  # the runs took different branches
        changes = [_change(*pair) for pair in zip(high.step.inputs, low.step.inputs, strict=True)]
        moving = {index: change for index, change in enumerate(changes) if change.any()}
        unknown = {i: step.inputs[i] for i in moving if step.inputs[i].serial_number not in known}
        if unknown:
            how = f"{step.op} gets a value that no gradient passes through"
            cuts.append(_Cut(*_cut(entry, None, how), place, unknown))
        elif moving and step.op == STOP_GRADIENT.name:
            how = "stop_gradient cuts the gradient"
            cuts.append(_Cut(*_cut(entry, step.op, how), place, dict(enumerate(step.inputs))))
        elif moving and _is_unexplained(backend, (entry, high, low), moving):
            if step.op != ASSIGN.name:
                op = label_of(step.op, step.attrs)
                role = f", which the gradient of {entry.rule[0]} uses," if entry.rule else ""
                return Fault(op, entry.source, f"the gradient rule of {op}{role} is wrong")
            cuts.append(
                _Cut(
                    1, Fault(step.op, entry.source, _ASSIGNED), place, dict(enumerate(step.inputs))
                )
            )
        known.update(handle.serial_number for handle in entry.outputs)

    def effect(cut: _Cut) -> float:
        """Return by how much the results' change differs if the values at the cut stand still."""
        high, low = (_log(side, backend, run, frozen=cut).outputs for side in sides[1:])
        with np.errstate(all="ignore"):
            results = zip(above.outputs, below.outputs, high, low, strict=True)
            return sum(norm(_finite((a - b) - (c - d))) for a, b, c, d in results)

    return _first_that_matters(cuts, effect)


def _first_that_matters(cuts: list[_Cut], effect: Callable[[_Cut], float]) -> Fault | None:
    """Pass over cuts that the results do not depend on, as a shift by the maximum or a log line."""
    cuts = sorted(cuts, key=lambda cut: cut.rank)[:_WEIGHED_CUTS]
    try:
        effects = list(map(effect, cuts))
    except Exception:  # the function does not take the mix of values; then all count alike
        effects = [0.0] * len(cuts)
    least = _NOTABLE * max(effects, default=0)
    return next((cut.fault for cut, x in zip(cuts, effects, strict=True) if x >= least), None)


def find_repeated_values(problem: Problem, backend: un.Context, run: Hook) -> Fault | None:
    """Return a decomposition that has a repeated value. Its vectors jump, which hides its rule."""
    for entry in _log(problem, backend, run).entries:
        if entry.step.op in _SPECTRA:
            values = entry.outputs[_SPECTRA[entry.step.op]].numpy()
            scale = abs(values).max(-1, initial=0)[..., None, None]
            is_tied = abs(values[..., None] - values[..., None, :]) <= (
                _TIE_EPSILONS * tolerances.epsilon(values.dtype) * scale
            )
            if np.triu(is_tied, 1).any():
                text = f"{entry.step.op} has a repeated value, and leaves out what would split it"
                return Fault(entry.step.op, entry.source, text)
    return None


def _cut(entry: _Entry, op: str | None, how: str) -> tuple[int, Fault]:
    if entry.rule is None:
        return 1 + (op is not None), Fault(op, entry.source, how)
    owner, source = entry.rule
    return 0, Fault(owner, source, f"the gradient rule of {owner} cannot be differentiated: {how}")


def _log(problem: Problem, backend: un.Context, run: Hook, frozen: _Cut | None = None) -> _Log:
    """Return all the ops that the problem runs. The op at a `frozen` cut gets the cut's inputs."""
    entries: list[_Entry] = []

    def record(step: Step) -> Handles:
        if step.composition is not None and step.op not in un.gradient_registry:
            with Observer(record):
                return step.run_parts()
        if frozen is not None and frozen.place == len(entries):
            step = step._replace(inputs=[frozen.inputs.get(*x) for x in enumerate(step.inputs)])
        outputs = run(step)
        entries.append(_Entry(step, outputs, user_source(), running_rule()))
        return outputs

    with un.backend(backend):
        tensors = problem.tensors()
        inputs = {tensor.handle.serial_number for tensor in tensors}
        with Observer(record):
            outputs = problem.fn(*tensors)
        return _Log(inputs, entries, [widest(y.numpy()) for y in outputs.values()])


def _signature(entry: _Entry) -> tuple[object, ...]:
    return entry.step.op, *[handle.shape for handle in (*entry.step.inputs, *entry.outputs)]


def _values(handle: un.TensorHandle) -> Array:
    return widest(handle.numpy())


def _change(high: un.TensorHandle, low: un.TensorHandle) -> Array:
    if high.dtype not in DIFFERENTIABLE:
        return np.zeros(())
    with np.errstate(all="ignore"):
        return _finite(_values(high) - _values(low))


def _is_unexplained(backend: un.Context, sides: Sequence[_Entry], moving: dict[int, Array]) -> bool:
    """Tell whether an op's rule fails to give its outputs' change, for any of a few cotangents."""
    rng = np.random.default_rng(0)
    first, second = (
        {
            index: noise_like(rng, y) * np.isfinite(y.numpy())
            for index, y in enumerate(sides[0].outputs)
            if y.dtype in DIFFERENTIABLE
        }
        for _ in range(2)
    )
    cotangents = [first, {index: -w for index, w in first.items()}, second] if first else []
    try:
        with np.errstate(all="ignore"):
            return any(_disagrees(backend, sides, moving, weights) for weights in cotangents)
    except un.GradientError:  # it has no rule, and so cannot be on the path
        return False


def _disagrees(
    backend: un.Context,
    sides: Sequence[_Entry],
    moving: dict[int, Array],
    weights: dict[int, Array],
) -> bool:
    step = sides[0].step
    noise = 16 * max(tolerances.epsilon(x.dtype) for x in (*step.inputs, *sides[0].outputs))
    rise = claim = allowed = 0.0
    for index, w in weights.items():
        y, up, down = (_finite(_values(side.outputs[index])) for side in sides)
        rise += inner(w, up - down)
        # The second difference covers curvature, and a kink at this op.
        allowed += 8 * norm(w * (up + down - 2 * y)) + noise * norm(w * y)
    gradients = _pull_back(backend, step, list(moving), weights)
    for (index, change), gradient in zip(moving.items(), gradients, strict=True):
        g = np.where(change != 0, gradient, 0)
        claim += inner(g, change)
        allowed += tolerances.FINITE_DIFFERENCES * norm(g * change)
        allowed += noise * norm(g * _finite(_values(step.inputs[index])))
    return not np.isfinite(claim) or abs(rise - claim) > allowed


def _finite(x: Array) -> Array:
    return np.where(np.isfinite(x), x, 0)


def _pull_back(
    backend: un.Context, step: Step, sources: list[int], weights: dict[int, Array]
) -> list[Array]:
    with un.backend(backend), un.GradientTape() as tape:
        inputs = [un.asarray(array) for array in step.arrays()]
        tape.watch([inputs[index] for index in sources])
        outputs = step.call(*inputs)
        found = tape.gradient(
            [outputs[index] for index in weights],
            [inputs[index] for index in sources],
            list(weights.values()),
        )
        return [widest(gradient.numpy()) for gradient in found]
