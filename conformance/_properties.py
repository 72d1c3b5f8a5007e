"""The table of properties: what each checks, on which examples, and who is to blame if it fails."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

import unified as un
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import Array
from unified._tensor.composition import Composition

from . import _case_plans as plans
from . import _case_properties as cases
from . import _gradient_properties as gradients
from . import _rule_properties as rules
from . import _samples as samples
from . import _transform_properties as transforms
from . import _value_properties as values
from ._records import Example, Record
from ._tolerances import Rounding
from ._trial import Trial


class Property(NamedTuple):
    """`check` must hold for the `planned` examples, and for `random` ones if it names a kind."""

    check: Callable[[Trial, Sequence[Example]], None]
    planned: Callable[[Trial], Sequence[Example]]
    random: Literal["valid", "smooth"] | None = None
    applies: Callable[[Record], bool] = lambda record: True
    order: int = 0  # of the derivative that it concerns
    share: int = 1  # it takes one in so many of the random examples
    # For the example that a failure prints: what it makes of the random cotangent, or that it
    # takes tangents instead.
    weights: Callable[[Array], Array] = np.asarray
    is_forward: bool = False

    @property
    def name(self) -> str:
        return self.check.__name__


def _valid(trial: Trial) -> Sequence[Example]:
    return trial.planned


def _valid_and_more(trial: Trial) -> Sequence[Example]:
    """Return the plan, with further values for an op that a backend may have a kernel for."""
    if trial.record.name not in DEFINITIONS:
        return trial.planned
    again = trial.supported(list(samples.planned_again(trial.record, trial.dtypes)))
    return samples.with_every_part([*trial.planned, *again])


def _to_compile(trial: Trial) -> Sequence[Example]:
    """Return the examples to compile: few for a plain function, whose ops are checked anyway."""
    if trial.record.name in DEFINITIONS:
        return trial.planned
    return [*trial.planned[::6], *trial.supported(trial.record.always)]


def _telling(trial: Trial) -> Sequence[Example]:
    """Return a few calls, mainly on special floats, since each costs several compilations."""
    special = [
        x
        for x in trial.planned
        if any(a.shape == samples.SQUARE and a.dtype == trial.gradient_dtype for a in x.arrays)
    ]
    return [*trial.planned[:1], *special, *trial.supported(trial.record.always)]


def _invalid(trial: Trial) -> Sequence[Example]:
    return list(samples.planned_invalid(trial.record, trial.backend.dtypes))


def _subnormal(trial: Trial) -> Sequence[Example]:
    return trial.supported(list(samples.planned_subnormal(trial.record, trial.dtypes)))


def _smooth(trial: Trial) -> Sequence[Example]:
    dtype = trial.gradient_dtype
    return (
        [] if dtype is None else trial.supported(list(samples.planned_smooth(trial.record, dtype)))
    )


def _few_smooth(trial: Trial) -> Sequence[Example]:
    return _smooth(trial)[:3]


def _smooth_complex(trial: Trial) -> Sequence[Example]:
    if un.complex128 not in trial.dtypes:
        return []
    return trial.supported(list(samples.planned_smooth(trial.record, un.complex128))[1:3])


def _in_float32(trial: Trial) -> Sequence[Example]:
    return _smooth(trial)[1:2] if un.float32 in trial.backend.dtypes else []


def _narrow(trial: Trial) -> Sequence[Example]:
    record = trial.record
    dtypes = [x for x in (un.float16, un.bfloat16, un.float32, un.complex64) if x in record.dtypes]
    return [x for dtype in dtypes for x in islice(samples.planned_smooth(record, dtype), 1, 3)]


def _directional(trial: Trial) -> Sequence[Example]:
    record = trial.record
    return [*(() if record.gradient else samples.planned_directional(record)), *record.also_smooth]


def _complex_edges(trial: Trial) -> Sequence[Example]:
    return list(samples.planned_complex_edges(trial.record))


def _few_in_float64(trial: Trial) -> Sequence[Example]:
    return list(islice(samples.planned_smooth(trial.record, un.float64), 3))


def _edges(trial: Trial) -> Sequence[Example]:
    dtype = trial.gradient_dtype
    return (
        [] if dtype is None else trial.supported(list(samples.planned_edges(trial.record, dtype)))
    )


def _special(trial: Trial) -> Sequence[Example]:
    return _edges(trial)[:3]


def _packed(trial: Trial) -> Sequence[Example]:
    """Return the edge cases: all if the record has a formula (so they are compiled), else one."""
    return _edges(trial)[: None if trial.record.gradient else 1]


def _special_and_large(trial: Trial) -> Sequence[Example]:
    return [*_edges(trial)[:2], *_edges(trial)[5:6]]


def _lanes(trial: Trial) -> Sequence[Example]:
    kinds = {dtype.kind: dtype for dtype in trial.dtypes if dtype != un.bfloat16}
    dtypes = sorted(kinds.values(), key=lambda dtype: dtype.kind == "f")  # the widest of each kind
    if not dtypes:
        return []
    return trial.supported(list(samples.planned_lanes(trial.record, dtypes, is_smooth=False)))


def _smooth_lanes(trial: Trial) -> Sequence[Example]:
    dtypes = [dtype for dtype in (un.complex128, un.float64) if dtype in trial.record.dtypes]
    return list(samples.planned_lanes(trial.record, dtypes or trial.record.dtypes, is_smooth=True))


def _for_jvp(trial: Trial) -> Sequence[Example]:
    return [*_smooth(trial)[:5], *_smooth_complex(trial)[:1]]


def _cases(plan: plans.Plan) -> Callable[[Trial], Sequence[Example]]:
    """Return the maker of a plan's cases. A plain function gets a third: its ops get them all."""

    def planned(trial: Trial) -> Sequence[Example]:
        found = list(plan(trial)) if trial.dtypes else []
        return trial.supported(found[:: 1 if trial.record.name in DEFINITIONS else 3])

    return planned


def _all(value: float) -> Callable[[Array], Array]:
    return lambda w: np.full_like(w, value)


def _has_operands(record: Record) -> bool:
    return bool(next(samples.planned(record, record.dtypes[-1:])).arrays)


def _has_traced_operands(record: Record) -> bool:
    return record.can_trace and _has_operands(record)


def _has_slopes(record: Record) -> bool:
    """Whether a gradient of 0 means a slope of 0, rather than parts that cancel."""
    picks = record.rounding is Rounding.NONE and _is_smooth(record)
    is_one_step = record.is_elementwise or _has_rule(record)
    return picks or (is_one_step and record.gradient is not None)


def _is_linear(record: Record) -> bool:
    return _is_smooth(record) and record.gradient is None and record.is_linear


def _has_floats(record: Record) -> bool:
    return un.float64 in record.dtypes


def _is_smooth(record: Record) -> bool:
    return record.smooth is not None


def _is_smooth_for_complex(record: Record) -> bool:
    return _is_smooth(record) and un.complex128 in record.dtypes


def _is_composition(record: Record) -> bool:
    return isinstance(DEFINITIONS.get(record.name), Composition)


def _has_rule(record: Record) -> bool:
    return _is_smooth(record) and record.name in un.gradient_registry


def _has_rule_and_parts(record: Record) -> bool:
    return _has_rule(record) and _is_composition(record)


def _has_complex_slopes(record: Record) -> bool:
    return _has_rule(record) and record.is_elementwise and un.complex128 in record.dtypes


def _needs_directions(record: Record) -> bool:
    return _has_rule_without_formula(record) or bool(record.also_smooth)


def _has_rule_without_formula(record: Record) -> bool:
    return _has_rule(record) and record.gradient is None


# These ask for `Trial.compiled_values`.
COMPILING = [
    Property(values.compiled, _to_compile, "valid", lambda r: r.can_trace, share=4),
    Property(cases.layouts, _cases(plans.layouts), None, _has_operands),
    Property(cases.sizes, _cases(plans.sizes)),
    Property(cases.constants, _cases(plans.constants), None, _has_traced_operands),
    Property(cases.pairs, _cases(plans.pairs), None, lambda r: r.can_trace),
]

PROPERTIES = [
    Property(values.value, _valid_and_more, "valid"),
    Property(values.subnormals, _subnormal, None, _has_floats),
    Property(
        values.trace_refused, lambda trial: trial.planned[:1], None, lambda r: not r.can_trace
    ),
    Property(values.shape_rule, _valid, "valid"),
    Property(values.purity, _valid, "valid"),
    Property(values.composition, _telling, None, _is_composition),
    Property(values.errors, _invalid),
    Property(gradients.gradient, _smooth, "smooth", _is_smooth, 1),
    Property(gradients.low_precision_gradient, _in_float32, None, _is_smooth, 1),
    Property(gradients.second_gradient, _few_smooth, None, _is_smooth, 2),
    Property(gradients.complex_gradient, _smooth_complex, None, _is_smooth_for_complex, 1),
    Property(
        gradients.gradient_edges, _edges, None, lambda r: r.gradient is not None, 1, weights=np.abs
    ),
    Property(
        gradients.zero_cotangent,
        _special,
        None,
        lambda r: _is_smooth(r) and r.zero_beats_nan,
        1,
        weights=np.zeros_like,
    ),
    Property(gradients.nan_cotangent, _few_smooth, None, _is_smooth, 1, weights=_all(np.nan)),
    Property(gradients.infinite_cotangent, _packed, None, _has_slopes, 1, weights=_all(np.inf)),
    Property(gradients.linear_gradient, _special_and_large, None, _is_linear, 1),
    Property(gradients.rule_against_parts, _few_smooth, None, _has_rule_and_parts, 1),
    Property(rules.narrow_gradient, _narrow, None, _has_rule, 1),
    Property(rules.directional_gradient, _directional, None, _needs_directions, 1),
    Property(rules.complex_zeros, _complex_edges, None, _has_complex_slopes, 1),
    Property(rules.unbounded_gradient, _few_in_float64, None, _has_rule_without_formula, 1),
    Property(transforms.vmap, _lanes),
    Property(
        transforms.vmap_gradient, _smooth_lanes, None, lambda r: _is_smooth(r) and r.can_trace, 1
    ),
    Property(transforms.jvp, _for_jvp, None, _is_smooth, 1, is_forward=True),
    Property(cases.gradient_layouts, _cases(plans.gradients), None, _is_smooth, 1),
    *COMPILING,  # last, since they may be compiling while the others run
]
