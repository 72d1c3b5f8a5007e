"""Ops that are recorded by hand."""

import numpy as np
import pytest

import unified as un


@pytest.fixture
def exp_by_hand(mode):
    """Differentiate `exp`, recorded by hand under the name "mystery" with some `backward`."""

    def differentiate(backward):
        @mode
        def run(x):
            with un.GradientTape() as tape:
                tape.watch(x)
                with tape.stop_recording():
                    y = un.exp(x)
                tape.record_operation("mystery", [x], [y], backward)
            return tape.gradient(y, x)

        return run(un.asarray(2.0))

    return differentiate


def test_a_pass_through_backward(exp_by_hand, assert_close):
    assert_close(exp_by_hand(lambda g: [g]), 1)


def test_none_is_no_gradient(exp_by_hand, assert_close):
    assert_close(exp_by_hand(lambda g: [None]), 0)


def test_no_backward_fails_at_the_gradient(exp_by_hand):
    with pytest.raises(un.MissingGradientError, match=r"mystery.*register_not_differentiable"):
        exp_by_hand(None)


@pytest.mark.parametrize(
    "backward",
    [
        lambda g: [],
        lambda g: [g, g],
        lambda g: g,
        lambda g: None,
        lambda g: [un.ones(1)],
        lambda g: ["g"],
    ],
    ids=["too-few", "too-many", "bare", "nothing", "shape", "text"],
)
def test_a_backward_that_returns_the_wrong_thing(exp_by_hand, backward):
    with pytest.raises(un.GradientError, match="mystery"):
        exp_by_hand(backward)


def test_the_exceptions_of_a_backward_reach_the_caller(exp_by_hand):
    error = KeyError("mine")

    def backward(g):
        raise error

    with pytest.raises(KeyError) as caught:
        exp_by_hand(backward)
    assert caught.value is error


def test_a_gradient_is_cast_to_the_dtype_of_its_source(exp_by_hand, assert_close):
    gradient = exp_by_hand(lambda g: (np.float32(5),))
    assert gradient.dtype == un.float64
    assert_close(gradient, 5)


def test_an_unused_output_arrives_as_zeros(mode, assert_close):
    @mode
    def run(x):
        seen = []
        with un.GradientTape() as tape:
            tape.watch(x)
            outputs = [un.ones(2, dtype=un.float32), un.ones(())]
            tape.record_operation("pair", [x], outputs, lambda *g: seen.extend(g) or [g[1]])
            y = 3 * outputs[1]
        return tape.gradient(y, x), seen

    gradient, seen = run(un.asarray(2.0))
    assert_close([gradient, seen], [3, [[0, 0], 3]])
    assert seen[0].dtype == un.float32


def test_a_backward_off_the_path_never_runs(mode, assert_close):
    def forbidden(*gradients):
        pytest.fail("this op is not between a source and a target")

    @mode
    def run(x, other):
        with un.GradientTape() as tape:
            tape.watch([x, other])
            source, dead_end, side = un.full((), 3.0), un.ones(()), un.full((), 5.0)
            tape.record_operation("before the source", [x], [source], forbidden)
            tape.record_operation("to no target", [source], [dead_end], forbidden)
            tape.record_operation("from no source", [other], [side], forbidden)
            tape.record_operation("without a rule", [source], [un.ones(())], None)
            y = source * side
        return tape.gradient(y, source)

    assert_close(run(un.asarray(1.0), un.asarray(1.0)), 5)


def test_a_variable_among_the_inputs_is_watched(mode, assert_close):
    v = un.Variable(2.0)

    @mode
    def run():
        with un.GradientTape() as tape:
            y = un.ones(())
            tape.record_operation("sevenfold", [v], [y], lambda g: [7 * g])
        return tape.gradient(y, v)

    assert_close(run(), 7)


def test_a_backward_that_updates_its_gradient_in_place_harms_no_other(mode, assert_close):
    def tenfold(g):
        g *= 10
        return [g]

    @mode
    def run(x, weight):
        with un.GradientTape() as tape:
            tape.watch(x)
            y = un.ones(())
            tape.record_operation("tenfold", [x], [y], tenfold)
            z = x + y
        return tape.gradient(z, [x, y], weight), weight

    assert_close(run(un.asarray(1.0), un.asarray(2.0)), [[22, 2], 2])
