"""What is traced, what is fixed per trace, and when a function is traced again."""

import dataclasses
import math
import warnings

import numpy as np
import pytest

import unified as un
from unified._graph.function import MAX_SIGNATURES, TRACES_BEFORE_WARNING


@dataclasses.dataclass(frozen=True)
class Setting:
    value: object


def test_values_share_a_trace_and_shapes_and_dtypes_do_not(backend):
    total = un.function(lambda x: x.sum())
    counts = []
    for x in (np.ones(2), np.zeros(2), np.ones(3), np.ones(2, np.float32), np.ones(2)):
        result = total(un.asarray(x))
        assert (result.item(), result.dtype) == (x.sum(), x.dtype)
        counts.append(total.trace_count)
    assert counts == [1, 1, 2, 3, 3]


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, a: x * a,
        lambda x, a: (1 - a) ** 2 * x / -a,
        lambda x, a: np.float32(2) * a + x,
        lambda x, a: np.maximum(x, abs(a)),
        lambda x, a: np.sqrt(a * a) * x,
        lambda x, a: x.astype(np.int8) * a,
        lambda x, a: x * [a, a],
    ],
)
def test_a_float_argument_is_traced_and_promotes_as_a_float_does(backend, formula):
    x, compiled = np.array([1, 2], np.float32), un.function(formula)
    for a in (0.5, -4.0):
        np.testing.assert_array_equal(compiled(x, a).numpy(), formula(x, a), strict=True)
    assert compiled.trace_count == 1


def test_a_float_argument_keeps_all_its_bits(backend):
    scale = un.function(lambda x, a: x * a)
    for a in (0.1, 0.0, -0.0, 1e300, math.inf, math.nan):
        assert repr(scale(un.ones(()), a).item()) == repr(a)


def test_a_float_argument_is_immutable(mode):
    def scale(x, a, b):
        kept = a
        a += 1
        return x * a + kept + b

    result = mode(scale)(un.ones((), un.float32), 2.0, 2.0)
    assert (result.item(), result.dtype) == (7, np.float32)


def test_scalars_that_compare_equal_keep_their_own_promotion(backend):
    add = un.function(lambda x, a: x + a)
    for x in (np.array([True]), np.array([1], np.float32)):
        for a in (1, 1.0, True, np.float64(1)):
            np.testing.assert_array_equal(add(x, a).numpy(), x + a, strict=True)


def test_ints_bools_and_strings_are_fixed_per_trace(backend):
    @un.function
    def apply(x, times, negate, name):
        for _ in range(times):
            x = getattr(un, name)(x, x)
        return -x if negate else x

    x = un.asarray(3.0)
    calls = [(1, False, "add"), (2, False, "add"), (1, True, "add"), (1, False, "multiply")]
    assert [apply(x, *call).item() for call in calls * 2] == [6, 12, -6, 9] * 2
    assert apply.trace_count == 4


@pytest.mark.parametrize("wrap", [lambda a: a, lambda a: (a,), lambda a: {"k": [a]}, Setting])
def test_static_arguments_that_compare_equal_are_told_apart(wrap):
    show = un.function(lambda a: repr(a), static="a")
    values = [wrap(a) for a in (1, 1.0, True, 0.0, -0.0, math.nan, np.float64(1))]
    assert [show(a) for a in values * 2] == [repr(a) for a in values * 2]
    assert show.trace_count == len(values)


def test_an_argument_is_static_by_position_and_by_keyword(backend):
    @un.function(static=["rate"])
    def drop(x, rate=0.0):
        return x * rate if rate > 0 else x

    x = un.asarray(2.0)
    assert [y.item() for y in (drop(x, 0.5), drop(x, rate=0.25), drop(x))] == [1, 0.5, 2]


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_static_argument_that_was_changed_is_traced_again(kind):
    first, values = un.function(lambda a: float(a[0]), static="a"), kind([1.0])
    assert first(values) == 1
    values[0] = 2.0
    assert first(values) == 2


def test_static_must_name_a_parameter():
    with pytest.raises(un.NotFoundError, match=r"'rat'.*rate"):
        un.function(lambda rate: rate, static="rat")
    with pytest.raises(un.DTypeError, match="names"):
        un.function(lambda rate: rate, static=[0])


def test_keywords_reach_their_parameters_in_any_order(backend):
    subtract = un.function(lambda a, b: a - b)
    a, b = un.asarray(5.0), un.asarray(2.0)
    assert [y.item() for y in (subtract(a=a, b=b), subtract(b=b, a=a), subtract(a, b=b))] == [3] * 3


@pytest.mark.parametrize(
    ("arguments", "change"),
    [
        (lambda n: ({"w": un.ones(1)}, n), r"step changed from {before} to {now}"),
        (lambda n: ({"w": un.ones(n)}, 0), r"batch\['w'\] changed from .*{before}.* to .*{now}"),
    ],
)
def test_retracing_often_warns_once_naming_the_argument_and_its_change(arguments, change):
    compiled, last = un.function(lambda batch, step: batch["w"] + step), TRACES_BEFORE_WARNING
    for n in range(1, last):
        compiled(*arguments(n))
    with pytest.warns(UserWarning, match=change.format(before=last - 1, now=last)) as caught:
        compiled(*arguments(last))
    assert caught[0].filename == __file__
    compiled(*arguments(last + 1))


def test_the_cache_is_bounded_and_keeps_what_is_in_use():
    add, x = un.function(lambda x, n: x + n), un.asarray(0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*has been traced")
        for n in range(1, MAX_SIGNATURES + 2):
            assert (add(x, n).item(), add(x, 0).item()) == (n, 0)
    assert add.trace_count == MAX_SIGNATURES + 2
    assert add(x, 1).item() == 1
    assert add.trace_count == MAX_SIGNATURES + 3


def test_annotations_are_never_evaluated():
    def halve(x):
        return x / 2

    def annotate(format):  # what Python 3.14 makes of `def halve(x: Unimported)`
        if format > 2:
            raise NotImplementedError
        return {"x": Unimported}  # noqa: F821

    halve.__annotate__ = annotate
    assert un.function(halve)(x=3.0).item() == 1.5
