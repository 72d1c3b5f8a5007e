"""Registering rules, and how tapes use them."""

import numpy as np
import pytest

import unified as un


def _scaling(factor):
    return lambda op: lambda g: [factor * g]


def _registry_with(name, rule):
    registry = un.gradient_registry.copy()
    registry.register(name, rule, replace=True)
    return registry


def test_a_second_rule_is_refused_and_the_first_stays():
    registry, first, second = un.GradientRegistry(), _scaling(1), _scaling(2)
    registry.register("op", first)
    with pytest.raises(un.AlreadyExistsError, match="replace=True"):
        registry.register("op", second)
    with pytest.raises(un.AlreadyExistsError):
        registry.register_not_differentiable("op")
    assert registry.lookup("op") is first
    registry.register("op", second, replace=True)
    assert registry.lookup("op") is second


def test_the_decorator_registers_in_the_shared_registry(op_name):
    rule = _scaling(1)
    assert un.register_gradient(op_name)(rule) is rule
    assert un.gradient_registry.lookup(op_name) is rule
    with pytest.raises(un.AlreadyExistsError):
        un.register_gradient("sin")(rule)
    with pytest.raises(un.DTypeError):
        un.register_gradient(rule)


def test_registries_are_independent():
    original = un.GradientRegistry()
    copy = original.copy()
    original.register("one", _scaling(1))
    copy.register("two", _scaling(2))
    for registry, name in [(copy, "one"), (original, "two"), (original, "sin")]:
        with pytest.raises(un.MissingGradientError, match=name):
            registry.lookup(name)


def test_a_tape_uses_its_own_registry(gradient_of, assert_close):
    assert_close(gradient_of(un.sin, 0.5, registry=_registry_with("sin", _scaling(7))), [7])
    assert_close(gradient_of(un.sin, 0.5), [np.cos(0.5)])


def test_a_rule_for_a_composition_is_used(gradient_of, assert_close):
    assert_close(gradient_of(un.nn.relu, -1.0, registry=_registry_with("relu", _scaling(7))), [7])


def test_cached_gradients_follow_the_registry_and_its_changes(placement, assert_close):
    outer, inner = placement
    sin, registry = inner(lambda a: un.sin(a)), _registry_with("sin", _scaling(2))

    @outer
    def run(x):
        with un.GradientTape() as shared, un.GradientTape(registry=registry) as own:
            shared.watch(x)
            own.watch(x)
            y = sin(x)
        return shared.gradient(y, x), own.gradient(y, x)

    assert_close(run(un.asarray(0.0)), [1, 2])
    registry.register("sin", _scaling(3), replace=True)
    assert_close(run(un.asarray(0.0)), [1, 3])


def test_a_missing_rule_fails_only_on_the_path(placement, assert_close):
    outer, inner = placement
    registry = un.GradientRegistry()
    registry.register("negative", _scaling(-1))

    @outer
    def run(x):
        with un.GradientTape(persistent=True, registry=registry) as tape:
            tape.watch(x)
            with_rule, without = inner(lambda a: (-a, un.sin(a)))(x)
        with pytest.raises(un.MissingGradientError, match=r"sin.*register_not_differentiable"):
            tape.gradient(without, x)
        return tape.gradient(with_rule, x)

    assert_close(run(un.asarray(0.5)), -1)


def test_a_missing_rule_behind_a_source_that_is_not_asked_for(placement, assert_close):
    outer, inner = placement
    registry = un.GradientRegistry()
    registry.register("add", un.gradient_registry.lookup("add"))

    @outer
    def run(x, y):
        with un.GradientTape(registry=registry) as tape:
            tape.watch([x, y])
            z = inner(lambda a, b: a + un.sin(b))(x, y)
        return tape.gradient(z, x)

    assert_close(run(un.asarray(0.5), un.asarray(0.5)), 1)


def test_a_not_differentiable_op_gives_no_gradient_and_no_error(gradient_of, assert_close):
    registry = un.GradientRegistry()
    registry.register_not_differentiable("sin")
    assert_close(gradient_of(un.sin, 0.5, registry=registry, unconnected="none"), [None])


def test_what_a_rule_sees(gradient_of, assert_close):
    seen = []

    def rule(op):
        shapes = [x.shape for x in (*op.inputs, *op.outputs)]
        seen.append((op.name, shapes, dict(op.attrs), list(op.skip_input_indices)))
        return lambda g: [g[:1], g[1:3], g[3:]]

    def fn(x):
        return un.concat([un.ones(1), x, un.ones(1)], axis=-1)

    assert_close(gradient_of(fn, [1.0, 2.0], registry=_registry_with("concat", rule)), [[1, 1]])
    assert seen == [("concat", [(1,), (2,), (1,), (4,)], {"axis": 0}, [0, 2])]


def test_a_rule_that_closes_over_a_variable_reads_it_each_time(placement, assert_close):
    outer, inner = placement
    factor = un.Variable(2.0, trainable=False)
    sin, registry = inner(lambda a: un.sin(a)), _registry_with("sin", _scaling(factor))

    @outer
    def run(x):
        with un.GradientTape(registry=registry) as tape:
            tape.watch(x)
            y = sin(x)
        return tape.gradient(y, x)

    assert_close(run(un.asarray(0.0)), 2)
    factor.assign(5.0)
    assert_close(run(un.asarray(0.0)), 5)


def test_a_rule_may_run_ops_before_it_returns(gradient_of, assert_close):
    def rule(op):
        slope = 3 * un.cos(op.inputs[0]) * un.asarray(2.0)
        return lambda g: [g * slope]

    assert_close(gradient_of(un.sin, 0.5, registry=_registry_with("sin", rule)), [6 * np.cos(0.5)])


@pytest.mark.parametrize(
    "rule", [lambda op: None, lambda op: lambda g: [g, g], lambda op: lambda g: [un.ones(2)]]
)
def test_a_faulty_rule_is_named(gradient_of, rule):
    with pytest.raises(un.GradientError, match="sin"):
        gradient_of(un.sin, 0.5, registry=_registry_with("sin", rule))
