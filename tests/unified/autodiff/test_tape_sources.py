"""What counts as a source, and what a tape answers for it."""

from collections import namedtuple

import numpy as np
import pytest

import unified as un

Pair = namedtuple("Pair", "first second")


def test_equal_values_are_two_sources(gradient_of, assert_close):
    assert_close(gradient_of(lambda x, y: 2 * x + 5 * y, 3.0, 3.0), [2, 5])


@pytest.mark.parametrize(
    "twin",
    [
        lambda x: x.copy(),
        lambda x: +x,
        lambda x: x[...],
        lambda x: un.reshape(x, ()),
        lambda x: un.broadcast_to(x, ()),
        lambda x: un.astype(x, un.float64),
        lambda x: un.sum(x),
        lambda x: x * 1,
        un.stop_gradient,
        un.function(lambda x: x.copy()),
    ],
)
def test_a_twin_made_before_recording_is_another_source(mode, twin, assert_close):
    @mode
    def run(x):
        y = twin(x)
        with un.GradientTape() as tape:
            tape.watch([x, y])
            z = 2 * x + 5 * y
        return tape.gradient(z, [x, y])

    assert_close(run(un.asarray(3.0)), [2, 5])


@pytest.mark.parametrize(
    "make", [lambda: un.ones(()), lambda: un.asarray(1.0), lambda: un.full((), 1.0)]
)
def test_equal_constants_are_two_sources(placement, make, assert_close):
    outer, inner = placement
    make = inner(make)

    @outer
    def run():
        x, y = make(), make()
        with un.GradientTape() as tape:
            tape.watch([x, y])
            z = 2 * x + 5 * y + 1.0
        return tape.gradient(z, [x, y])

    assert_close(run(), [2, 5])


def test_equal_results_of_one_call_are_two_sources(mode, assert_close):
    x, y = mode(lambda a: (a * 2, a * 2))(un.asarray(3.0))
    with un.GradientTape() as tape:
        tape.watch([x, y])
        z = 2 * x + 5 * y
    assert_close(tape.gradient(z, [x, y]), [2, 5])


def test_a_source_listed_twice_gets_the_whole_gradient_twice(placement, assert_close):
    outer, inner = placement

    @outer
    def run(x):
        with un.GradientTape() as tape:
            tape.watch(x)
            y = inner(lambda a, b: a * b)(x, x)
        return tape.gradient(y, [x, x])

    first, second = run(un.asarray(3.0))
    first += 1
    assert_close([first, second], [7, 6])


def test_flow_goes_on_past_an_intermediate_source(placement, assert_close):
    outer, inner = placement
    square = inner(lambda a: a * a)

    @outer
    def run(x):
        with un.GradientTape() as tape:
            tape.watch(x)
            y = square(x)
            z = square(y)
        return tape.gradient(z, [x, y])

    assert_close(run(un.asarray(3.0)), [108, 18])


def test_one_result_of_a_call_is_a_source_for_another(placement, assert_close):
    outer, inner = placement

    @inner
    def model(x):
        hidden = x * x
        return hidden, hidden * hidden

    @outer
    def run(x):
        with un.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y, z = model(x)
        return tape.gradient(z, [x, y]), tape.gradient(z, y), tape.gradient([y, z], [x, y])

    assert_close(run(un.asarray(3.0)), [[108, 18], 18, [114, 19]])


def test_the_result_has_the_structure_of_the_sources(mode, assert_close):
    @mode
    def run(sources):
        with un.GradientTape() as tape:
            tape.watch(sources)
            y = 2 * sources["z"].first + 3 * sources["a"][0]
        return tape.gradient(y, sources)

    result = run({"z": Pair(un.asarray(1.0), None), "a": [un.asarray(1.0)]})
    assert list(result) == ["z", "a"]
    assert (type(result["z"]), type(result["a"])) == (Pair, list)
    assert_close(result, {"z": [2, None], "a": [3]})


def test_an_unconnected_source(gradient_of, assert_close):
    def fn(x, unused):
        return 2 * x

    unused = np.ones(2, np.float32)
    zeros = gradient_of(fn, 3.0, unused)
    assert_close(zeros, [2, [0, 0]])
    assert zeros[1].dtype == un.float32
    assert_close(gradient_of(fn, 3.0, unused, unconnected="none"), [2, None])
    with pytest.raises(un.GradientError, match=r"sources\[1\].*unconnected"):
        gradient_of(fn, 3.0, unused, unconnected="error")
    with pytest.raises(un.GradientError, match="'none'"):
        gradient_of(fn, 3.0, unused, unconnected="skip")


@pytest.mark.parametrize("unconnected", ["zero", "none", "error"])
def test_a_source_that_was_never_followed_raises(placement, unconnected):
    outer, inner = placement

    @outer
    def run(x, y):
        with un.GradientTape() as tape:
            tape.watch(x)
            z = inner(lambda a, b: a * b)(x, y)
        return tape.gradient(z, y, unconnected=unconnected)

    with pytest.raises(un.GradientError, match="watch"):
        run(un.asarray(2.0), un.asarray(3.0))


def test_a_result_that_no_followed_input_reaches_is_not_followed(mode):
    x, y = un.asarray(2.0), un.asarray(3.0)
    with un.GradientTape() as tape:
        tape.watch(x)
        from_x, from_y = mode(lambda a, b: (a * a, b * b))(x, y)
        z = from_x * from_y
    with pytest.raises(un.GradientError, match="watch"):
        tape.gradient(z, from_y)


@pytest.mark.parametrize("value", [3, True])
def test_an_integer_source_raises(gradient_of, value):
    with pytest.raises(un.GradientError, match="float"):
        gradient_of(lambda n: n * 2.0, value)


@pytest.mark.parametrize("value", [3.0, np.ones(2)])
def test_only_tensors_can_be_watched(value):
    with un.GradientTape() as tape, pytest.raises(un.GradientError, match="asarray"):
        tape.watch(value)


def test_the_gradient_is_taken_at_the_value_first_watched(gradient_of, assert_close):
    def square_in_place(x):
        x *= x
        return x * x

    assert_close(gradient_of(square_in_place, 3.0), [108])


def test_a_gradient_has_the_dtype_of_its_source(gradient_of, assert_close):
    gradients = gradient_of(lambda x, y: x * y, np.float32(2), np.float64(3))
    assert [g.dtype for g in gradients] == [un.float32, un.float64]
    assert_close(gradients, [3, 2])


def test_a_new_tensor_is_not_taken_for_a_dead_one(backend):
    with un.GradientTape(persistent=True) as tape:
        for _ in range(20):
            tape.watch(un.asarray(1.0))
        fresh = [un.asarray(1.0) for _ in range(20)]
    for x in fresh:
        with pytest.raises(un.GradientError, match="never followed"):
            tape.gradient(x, x)
