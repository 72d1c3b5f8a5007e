"""A call that follows a plan does what the first call with its signature did."""

import gc
import threading
import weakref
from dataclasses import dataclass

import numpy as np
import pytest

import unified as un
from unified._interface.stack import active_stack
from unified._tensor.plans import following, planned
from unified.conformance import _samples as samples
from unified.conformance import _value_properties as values
from unified.conformance._gradient_properties import cotangent
from unified.conformance._records import RECORDS
from unified.conformance._trial import Trial

ENOUGH = following.CALLS_BEFORE_PLANNING + 5  # for a plan, also through three nodes that are wide


class Unplanned(un.WrapperContext):
    """A user's wrapper sees every op, so nothing under it follows a plan."""

    def __init__(self):
        super().__init__()
        self.names = []

    def operation(self, name):
        self.names.append(name)
        return super().operation(name)


def repeated(fn, *args):
    return [fn(*args) for _ in range(ENOUGH)][-1]


@pytest.mark.parametrize("name", RECORDS)
def test_each_op_gives_the_reference_when_it_repeats(name):
    trial = Trial(RECORDS[name], un.get_backend("numpy"), 0, 0)
    for example in trial.planned[::5]:
        values.value(trial, [example] * ENOUGH)


@pytest.mark.parametrize("name", [name for name, x in RECORDS.items() if x.smooth is not None])
def test_each_gradient_stays_the_same_when_it_repeats(name):
    trial = Trial(RECORDS[name], un.get_backend("numpy"), 0, 0)
    dtype = trial.gradient_dtype or un.complex128
    smooth = list(samples.planned_smooth(trial.record, dtype))[:4]
    for example in [*smooth, *list(samples.planned_edges(trial.record, dtype))[:2]]:
        problem = trial.problem(example).gradient({"result": cotangent(trial, example)})
        with Unplanned():
            expected = problem.run(trial.backend)
        for key, found in repeated(problem.run, trial.backend).items():
            np.testing.assert_allclose(found, expected[key], rtol=1e-13, atol=1e-15, strict=True)


def test_a_function_runs_only_until_it_has_a_plan(backend):
    calls = []
    twice = planned(lambda x: calls.append(x.shape) or x + x)
    for n in range(20):
        assert twice(un.asarray([n, 1.0])).tolist() == [2 * n, 2]
    assert len(calls) <= ENOUGH
    assert twice(un.asarray([1.0, 2.0, 3.0])).tolist() == [2, 4, 6]


@pytest.mark.parametrize(("first", "second"), [(1, 1.0), (1, True), (0.0, -0.0), (2, np.int8(2))])
def test_arguments_that_are_only_equal_have_their_own_plans(first, second):
    x, mask = np.array([3, 4], np.uint8), np.array([True, False])
    for value in (first, second):
        found = repeated(un.where, un.asarray(mask), un.asarray(x), value).numpy()
        expected = np.where(mask, x, value)
        assert (found.dtype, found.tobytes()) == (expected.dtype, expected.tobytes())


def test_a_list_that_changes_between_calls_is_read_again():
    x, rows = un.arange(5.0), [0, 1]
    repeated(x.__getitem__, rows)
    rows[1] = 4
    assert x[rows].tolist() == [0, 4]


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.bool_])
@pytest.mark.parametrize("other", [2, 0.5, np.float64(3), np.arange(3), np.ones(3, np.float16)])
def test_mixed_operands_are_promoted_each_time(dtype, other):
    x = np.array([1, 0, 2]).astype(dtype)
    for operand in (other, other if type(other) in (int, float) else un.asarray(other)):
        found = repeated(un.multiply, un.asarray(x), operand).numpy()
        np.testing.assert_array_equal(found, x * other, strict=True)


def test_keys_that_never_repeat(backend):
    x = np.arange(24.0).reshape(4, 6)
    bounds = [None, -9, -2, 0, 1, 4]
    items = [*range(-4, 4, 3), *[slice(a, b) for a in bounds for b in bounds][::5]]
    for key in [*items, *[(a, b) for a in items[::2] for b in items[::3]]]:
        tensor, expected = un.asarray(x), x.copy()
        np.testing.assert_array_equal(tensor[key].numpy(), x[key], strict=True)
        tensor[key], expected[key] = un.asarray(-x[key]), -x[key]
        np.testing.assert_array_equal(tensor.numpy(), expected)


def test_a_bad_index_still_raises(backend):
    x = un.arange(3.0)
    assert repeated(x.__getitem__, un.asarray([2, -1])).tolist() == [2, 2]
    with pytest.raises(un.BoundsError, match="index 3"):
        x[un.asarray([0, 3])].numpy()
    for _ in range(ENOUGH):
        with pytest.raises(IndexError):
            x[3]


def test_a_slice_still_refuses_item_assignment():
    x = un.zeros((2, 2))
    with pytest.raises(un.UnifiedError, match="copy"):
        repeated(x.__getitem__, 0)[1] = 1.0


def test_a_write_into_a_would_be_view_still_warns():
    x = un.zeros((2, 2))

    def write():
        flat = repeated(x.reshape, 4)
        flat[0] = 1.0

    with pytest.warns(un.MeaningWarning):
        write()


def test_results_share_no_memory():
    x = un.ones(3)
    first = repeated(un.zeros_like, x)
    assert not np.shares_memory(first.numpy(), un.zeros_like(x).numpy())
    first[1] = 8
    assert un.zeros_like(x).tolist() == [0, 0, 0]


def test_a_plan_keeps_no_argument_alive():
    x = un.ones(1000)
    handle = weakref.ref(x.handle)
    repeated(un.grad(lambda x: un.linalg.norm(x[1:] * x[:-1])), x)
    del x
    gc.collect()
    assert handle() is None


def test_plans_are_bounded(monkeypatch):
    monkeypatch.setattr(following, "MAX_NODES", 100)
    x = un.arange(1000.0)

    def size(node):
        return 1 + sum(size(child) for child in node.values() if type(child) is dict)

    assert [x[i // 3].item() for i in range(3000)] == [i // 3 for i in range(3000)]
    assert size(active_stack().plans) <= 101


def test_a_users_wrapper_sees_the_ops_of_a_call_that_has_a_plan():
    x = un.arange(4.0)
    repeated(un.std, x)
    with Unplanned() as spy:
        assert un.std(x).item() == pytest.approx(np.std(np.arange(4.0)))
    assert "subtract" in spy.names


def test_a_variable_is_watched_by_a_call_that_has_a_plan():
    v = un.Variable([1.0, 2.0, 3.0])
    for _ in range(ENOUGH):
        with un.GradientTape() as tape:
            y = un.sum(v[1:])
        assert tape.gradient(y, v).tolist() == [0, 1, 1]


def test_a_new_rule_replaces_one_that_has_a_plan():
    x = un.asarray(0.5)

    def slope(registry):
        with un.GradientTape(registry=registry) as tape:
            tape.watch(x)
            y = un.sin(x)
        return tape.gradient(y, x).item()

    registry = un.gradient_registry.copy()
    assert repeated(slope, registry) == pytest.approx(np.cos(0.5))
    factors = []
    registry.register("sin", lambda op: lambda g: [g * len(factors)], replace=True)
    for count in range(1, ENOUGH + 2):
        factors.append(count)
        assert slope(registry) == count


@dataclass
class Scaled:
    """A rule that cannot be hashed, and that passes for the built-in one which it wraps."""

    rule: object
    factor: float

    def __call__(self, op):
        backward, factor = self.rule(op), self.factor
        return lambda g: backward(g * factor)

    def __getattr__(self, name):
        return getattr(self.rule, name)


@pytest.mark.parametrize("wrap", [lambda rule: rule, lambda rule: lambda op: rule(op)])
def test_a_users_rule_is_always_called_and_is_not_kept(wrap):
    registry, x = un.gradient_registry.copy(), un.asarray(0.0)
    rule = Scaled(registry.lookup("sin"), 0.0)
    registry.register("sin", wrap(rule), replace=True)
    for factor in range(2 * ENOUGH):
        rule.factor = factor
        with un.GradientTape(registry=registry) as tape:
            tape.watch(x)
            y = un.sin(x)
        assert tape.gradient(y, x).item() == rule.factor
    reference = weakref.ref(rule)
    del rule, registry, tape
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("transform", [lambda f: f, un.function, un.vmap])
def test_a_planned_backward_pass_runs_anywhere(backend, transform):
    x, g = np.array([0.3, -1.2, 2.0]), np.array([[1.0, 2.0], [3.0, 4.0]])
    with un.backend("numpy"):
        _, pull = repeated(un.vjp, lambda x: un.tanh(x[1:]) * x[:-1], un.asarray(x))
    tanh = np.tanh(x[1:])
    expected = np.pad(g * tanh, [(0, 0), (0, 1)]) + np.pad(
        g * x[:-1] * (1 - tanh**2), [(0, 0), (1, 0)]
    )
    rows = slice(None) if transform is un.vmap else 0
    np.testing.assert_allclose(transform(pull)(un.asarray(g[rows]))[0], expected[rows])


def test_higher_orders_repeat():
    third = un.grad(un.grad(un.grad(lambda x: un.sin(x) * x)))
    for x in np.linspace(0, 1, 2 * ENOUGH):
        assert third(x).item() == pytest.approx(-3 * np.sin(x) - x * np.cos(x))


def test_threads_share_plans(monkeypatch):
    monkeypatch.setattr(following, "MAX_NODES", 60)  # so that they are dropped while in use
    results = {}

    def work(n):
        x = un.arange(float(n))
        slope = un.grad(lambda x: un.sum(x[1:] * x[:-1]))
        results[n] = {un.sum(slope(x)).item() for _ in range(200)}

    threads = [threading.Thread(target=work, args=(n,)) for n in (3, 4, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {n: {(n - 1) ** 2} for n in (3, 4, 5)}
