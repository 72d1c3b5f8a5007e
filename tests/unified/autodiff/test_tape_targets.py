"""Where a backward pass starts."""

import numpy as np
import pytest

import unified as un


def test_targets_start_from_ones_and_add_up(gradient_of, assert_close):
    assert_close(gradient_of(lambda x, y: [2 * x, 3 * y], 3.0, 2.0), [2, 3])
    assert_close(gradient_of(lambda x: {"a": x * x, "b": x * un.ones(2)}, 3.0), [8])


@pytest.mark.parametrize(
    ("weights", "expected"), [([1, 2], [4, 3]), ([None, 2.0], [4, 3]), ((5.0, None), [11, 15])]
)
def test_output_gradients_weight_the_targets(gradient_of, weights, expected, assert_close):
    gradients = gradient_of(lambda x, y: [x * y, x], 3.0, 2.0, output_gradients=weights)
    assert_close(gradients, expected)


@pytest.mark.parametrize("weights", [[1.0], [1.0, 1.0, 1.0], [1.0, np.ones(2)], np.ones(2)])
def test_output_gradients_of_a_wrong_count_or_shape(gradient_of, weights):
    with pytest.raises(un.GradientError, match="output gradient"):
        gradient_of(lambda x, y: [x * y, x], 3.0, 2.0, output_gradients=weights)


def test_output_gradients_do_not_broadcast(gradient_of):
    with pytest.raises(un.GradientError, match=r"\(2,\)"):
        gradient_of(lambda x: x * x, [1.0, 2.0], output_gradients=2.0)


def test_a_target_may_be_a_source(gradient_of, assert_close):
    assert_close(gradient_of(lambda x: [x, x * x], 2.0), [5])
    assert_close(gradient_of(lambda x: [x, x], 2.0), [2])


def test_a_result_listed_twice_counts_twice(gradient_of, assert_close):
    assert_close(gradient_of(lambda x: [x * x] * 2, 3.0), [12])


def test_integer_and_constant_targets_add_nothing(gradient_of, assert_close):
    def fn(x):
        return [x * x, un.astype(x, un.int64), x > 0, un.ones(())]

    assert_close(gradient_of(fn, 3.0), [6])


def test_identity_n_keeps_its_lanes_apart(gradient_of, assert_close):
    gradients = gradient_of(lambda x, y: un.identity_n([x, y])[1], 1.0, 1.0, unconnected="none")
    assert_close(gradients, [None, 1])


def test_a_call_keeps_its_lanes_apart(placement, assert_close):
    outer, inner = placement

    @outer
    def run(x, y):
        with un.GradientTape() as tape:
            tape.watch([x, y])
            _, second = inner(lambda a, b: (un.log(a), b * b))(x, y)
        return tape.gradient(second, [x, y], unconnected="none")

    assert_close(run(un.asarray(0.0), un.asarray(3.0)), [None, 6])


def test_the_gradient_for_an_output_gradient(placement, assert_close):
    outer, inner = placement

    @outer
    def run(x, weight):
        with un.GradientTape() as second:
            second.watch(weight)
            with un.GradientTape() as first:
                first.watch(x)
                y = inner(un.sin)(x)
            dx = first.gradient(y, x, weight)
        return second.gradient(dx, weight)

    assert_close(run(un.asarray(0.5), un.asarray(0.0)), np.cos(0.5))
