"""Variables under a tape."""

import pytest

import unified as un


@pytest.fixture
def gradient_for(placement):
    """Run `fn` under a tape that is told of nothing, and return the gradient for `sources`."""
    outer, inner = placement

    def gradient_for(fn, sources, **options):
        @outer
        def run():
            with un.GradientTape() as tape:
                target = inner(fn)()
            return tape.gradient(target, sources, **options)

        return run()

    return gradient_for


def test_a_trainable_variable_is_watched_unasked(gradient_for, assert_close):
    v = un.Variable(3.0)
    assert_close(gradient_for(lambda: v * v + v, v), 7)
    assert_close(gradient_for(lambda: v, v), 1)


def test_the_gradient_sums_over_reads_around_an_assign(gradient_for, assert_close):
    v = un.Variable(3.0)

    def fn():
        before = v * v
        v.assign(v * 5)
        return before + v * v

    assert_close([gradient_for(fn, v), v], [6 + 30, 15])


@pytest.mark.parametrize("update", ["assign", "assign_add", "assign_sub", "__imul__"])
def test_an_update_passes_no_gradient(gradient_for, update, assert_close):
    v, w = un.Variable(3.0), un.Variable(2.0)

    def fn():
        getattr(v, update)(w)
        return 4 * v

    assert_close(gradient_for(fn, [v, w], unconnected="none"), [4, None])


def test_item_assignment_is_an_assign(gradient_for, assert_close):
    v, w = un.Variable([1.0, 2.0]), un.Variable(5.0)

    def fn():
        v[0] = w
        return v * v

    assert_close(gradient_for(fn, [v, w], unconnected="none"), [[10, 4], None])


def test_reads_in_separate_calls_add_up(mode, assert_close):
    v = un.Variable(1.0)

    @mode
    def step():
        loss = v * v
        v.assign_add(1.0)
        return loss

    with un.GradientTape() as tape:
        losses = [step(), step()]
        with tape.stop_recording():
            step()
        losses += [step(), v * v]
    v.assign(100.0)
    assert_close(tape.gradient(losses, v), 2 * (1 + 2 + 4 + 5))


def test_a_variable_that_was_never_read_is_unconnected(gradient_for, assert_close):
    v, unread = un.Variable(3.0), un.Variable(1.0)
    assert_close(gradient_for(lambda: v * v, [v, unread]), [6, 0])
    assert_close(gradient_for(lambda: v * v, [v, unread], unconnected="none"), [6, None])


def test_a_frozen_variable_must_be_watched(gradient_for, placement, assert_close):
    outer, inner = placement
    frozen = un.Variable(3.0, trainable=False)
    with pytest.raises(un.GradientError, match="watch"):
        gradient_for(lambda: frozen * frozen, frozen)

    @outer
    def watched():
        with un.GradientTape() as tape:
            tape.watch(frozen)
            y = inner(lambda: frozen * frozen)()
        return tape.gradient(y, frozen)

    assert_close(watched(), 6)


def test_a_trace_for_a_trainable_argument_does_not_serve_a_frozen_one(mode, assert_close):
    @mode
    def run(v):
        with un.GradientTape() as tape:
            y = v * v
        return tape.gradient(y, v)

    assert_close(run(un.Variable(3.0)), 6)
    for unwatched in (un.Variable(3.0, trainable=False), un.asarray(3.0)):
        with pytest.raises(un.GradientError, match="watch"):
            run(unwatched)


def test_variables_made_from_one_tensor_are_separate(gradient_for, assert_close):
    start = un.asarray(3.0)
    v, w = un.Variable(start), un.Variable(start)
    assert_close(gradient_for(lambda: 2 * v + 5 * w + start, [v, w]), [2, 5])


def test_a_variable_is_an_argument_and_closed_over(gradient_for, mode, assert_close):
    v = un.Variable(3.0)
    fn = mode(lambda a: a * a * v)
    assert_close(gradient_for(lambda: fn(v), v), 27)


def test_a_later_update_does_not_change_the_gradient(mode, assert_close):
    v = un.Variable(3.0)
    with un.GradientTape() as outside:
        with un.GradientTape() as inside:
            y = mode(lambda: v * v * v)()
        v.assign(100.0)
        first = inside.gradient(y, v)
    assert_close([first, outside.gradient(first, v)], [27, 18])


def test_a_tape_around_a_training_step(mode, assert_close):
    v, x = un.Variable(3.0), un.asarray(2.0)

    @mode
    def step():
        with un.GradientTape() as tape:
            loss = v * v * x
        gradient = tape.gradient(loss, v)
        v.assign_sub(0.25 * gradient)
        return gradient

    with un.GradientTape() as tape:
        tape.watch(x)
        gradient = step()
    assert_close([*tape.gradient(gradient, [v, x]), v], [4, 6, 0])


def test_grad_for_a_variable_that_the_function_also_closes_over(placement, assert_close):
    outer, inner = placement
    v = un.Variable(3.0)
    assert_close(outer(un.grad(inner(lambda a: a * a * v)))(v), 18)
