"""Entering, pausing, nesting and spending tapes."""

import asyncio
import threading

import numpy as np
import pytest

import unified as un


def test_a_tape_answers_once(mode):
    @mode
    def run(x):
        with un.GradientTape() as tape:
            tape.watch(x)
            y = x * x
        return tape.gradient(y, x), tape.gradient(y, x)

    with pytest.raises(un.GradientError, match="persistent"):
        run(un.asarray(3.0))


def test_a_refused_question_does_not_spend_the_tape(mode, assert_close):
    x = un.asarray(3.0)
    with un.GradientTape() as tape:
        tape.watch(x)
        y = mode(lambda a: a * a)(x)
    with pytest.raises(un.GradientError):
        tape.gradient(y, un.asarray(3.0))
    with pytest.raises(un.GradientError):
        tape.gradient(y, x, np.ones(2))
    assert_close(tape.gradient(y, x), 6)


def test_a_persistent_tape_records_its_own_answers(placement, assert_close):
    outer, inner = placement

    @outer
    def run(x):
        with un.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = inner(lambda a: a**3)(x)
            first = tape.gradient(y, x)
            second = tape.gradient(first, x)
        return first, second, tape.gradient(second, x), tape.gradient(y, x)

    assert_close(run(un.asarray(3.0)), [27, 18, 6, 27])


def test_nested_tapes_watch_separately(placement, assert_close):
    outer, inner = placement

    @outer
    def run(x, y):
        with un.GradientTape() as outside:
            outside.watch(y)
            with un.GradientTape() as inside:
                inside.watch(x)
                z = inner(lambda a, b: a * a * b * b)(x, y)
            with pytest.raises(un.GradientError, match="never followed"):
                inside.gradient(z, y)
            dx = inside.gradient(z, x)
        with pytest.raises(un.GradientError, match="never followed"):
            outside.gradient(dx, x)
        return dx, outside.gradient(dx, y)

    assert_close(run(un.asarray(3.0), un.asarray(5.0)), [150, 60])


def test_a_tape_can_be_left_and_entered_again(placement, assert_close):
    outer, inner = placement
    square = inner(lambda a: a * a)

    @outer
    def run(x):
        tape = un.GradientTape()
        with tape:
            tape.watch(x)
            y = square(x)
        unrecorded = square(x)
        with tape:
            z = y * unrecorded
        return tape.gradient(z, x)

    assert_close(run(un.asarray(3.0)), 54)


def test_a_tape_cannot_be_entered_twice_at_once(mode, assert_close):
    @mode
    def run(x):
        with un.GradientTape() as tape:
            tape.watch(x)
            with pytest.raises(un.GradientError, match="already"), tape:
                pass
            y = x * x
        return tape.gradient(y, x)

    assert_close(run(un.asarray(3.0)), 6)


def test_stop_recording_pauses_one_tape_and_nests(placement, assert_close):
    outer, inner = placement
    square = inner(lambda a: a * a)

    @outer
    def run(x):
        with un.GradientTape() as other, un.GradientTape() as paused:
            other.watch(x)
            paused.watch(x)
            with paused.stop_recording():
                with pytest.raises(KeyError), paused.stop_recording():
                    raise KeyError
                y = square(x)
            z = y * x
        return paused.gradient(z, x), other.gradient(z, x)

    assert_close(run(un.asarray(3.0)), [9, 27])


def test_a_failed_op_records_nothing(mode, assert_close):
    x = un.asarray([1.0, 2.0])
    with un.GradientTape() as tape:
        tape.watch(x)
        with pytest.raises(un.ShapeError):
            mode(lambda a: a * un.ones(3))(x)
        with pytest.raises(un.BoundsError):
            mode(lambda a, i: (a * a)[i])(x, un.asarray([2]))
        y = x * x
    assert_close(tape.gradient(y, x), [2, 4])


@pytest.mark.parametrize("other", ["numpy", "graph", "jax"])
def test_a_tape_records_across_a_nested_backend(gradient_of, backend, other, assert_close):
    def fn(x):
        y = x * x
        with un.backend(other):
            z = y * x
        return z * x

    (gradient,) = gradient_of(fn, 3.0)
    assert_close(gradient, 108)
    assert gradient.backend == backend.name


@pytest.mark.parametrize("other", ["numpy", "graph", "jax"])
def test_the_backward_pass_runs_on_the_backend_active_then(mode, other, assert_close):
    x = un.asarray(3.0)
    with un.GradientTape() as tape:
        tape.watch(x)
        y = mode(lambda a: a * a * a)(x)
    with un.backend(other):
        gradient = tape.gradient(y, x)
    assert gradient.backend == other
    assert_close(gradient, 27)


def test_a_task_that_outlives_the_block_is_not_recorded(backend, assert_close):
    x = un.asarray(3.0)

    async def later():
        return x * x, float(x)

    async def main():
        with un.GradientTape() as tape:
            tape.watch(x)
            task = asyncio.create_task(later())
        y, number = await task
        return tape.gradient(y, x, unconnected="none"), number

    assert asyncio.run(main()) == (None, 3.0)


def test_another_thread_is_not_recorded():
    x, results = un.asarray(3.0), []
    with un.GradientTape() as tape:
        tape.watch(x)
        thread = threading.Thread(target=lambda: results.append(x * x))
        thread.start()
        thread.join()
    assert tape.gradient(results[0], x, unconnected="none") is None


@pytest.mark.parametrize(
    "act",
    [
        lambda tape, x: tape.watch(x),
        lambda tape, x: tape.gradient(x, x),
        lambda tape, x: tape.stop_recording().__enter__(),
        lambda tape, x: tape.record_operation("op", [x], [x * x], None),
    ],
    ids=["watch", "gradient", "stop_recording", "record_operation"],
)
def test_a_compiled_function_cannot_act_on_a_tape_from_outside(act):
    x, tape = un.asarray(3.0), un.GradientTape()
    tape.watch(x)
    with pytest.raises(un.TraceError, match="inside the function"):
        un.function(lambda a: act(tape, a))(x)


def test_a_tape_that_leaks_from_a_trace_raises(backend):
    @un.function
    def record(x):
        with un.GradientTape() as tape:
            tape.watch(x)
            return tape, x * x

    x = un.asarray(3.0)
    tape, y = record(x)
    with pytest.raises((un.TraceError, un.GradientError)):
        tape.gradient(y, x)
