import numpy as np
import pytest

import unified as un


def test_trees_in_reverse(mode):
    def step(state, x):
        return {"sum": state["sum"] + x[0] * x[1]}, (state["sum"], None)

    run = mode(lambda a, b: un.scan(step, {"sum": 0}, [a, b], reverse=True))
    state, (before, nothing) = run(np.array([1, 2, 3]), np.array([10, 10, 100]))
    assert (state["sum"].item(), before.tolist(), nothing) == (330, [320, 300, 0], None)


def test_numbers_in_the_state_adapt_as_python_numbers_do(mode):
    def step(state, x):
        i, total = state
        return (i + 1, total + x * i), total

    (count, total), ys = mode(lambda xs: un.scan(step, (0, 0), xs))(np.ones(4, np.float32))
    assert (count.dtype, total.dtype, ys.dtype) == (un.int64, un.float32, un.float32)
    assert (count.item(), total.item(), ys.tolist()) == (4, 6, [0, 0, 1, 3])


def test_no_steps(mode):
    state, ys = mode(lambda xs: un.scan(lambda c, x: (c + x, x[:1]), un.ones(3), xs))(
        np.ones((0, 3))
    )
    assert (state.tolist(), ys.shape) == ([1, 1, 1], (0, 1))


def test_many_steps_keep_their_order_and_gradient():
    xs = np.arange(1100.0)
    ys = un.scan(lambda c, x: (c + x, c + x), 0.0, xs)[1]
    slope = un.grad(lambda xs: un.scan(lambda c, x: (c + x, c + x), 0.0, xs)[1].sum())(xs)
    assert (ys.tolist(), slope.tolist()) == (np.cumsum(xs).tolist(), (1100 - xs).tolist())


def test_a_body_updates_what_it_closes_over(mode):
    total, row = un.Variable(1.0), un.zeros(3)

    def step(i, x):
        total.assign(total * x)
        row[i] = total
        return i + 1, None

    mode(lambda xs: un.scan(step, 0, xs))(np.array([2.0, 3.0, 4.0]))
    assert (total.item(), row.tolist()) == (24, [2, 6, 24])


def test_a_closed_over_variable_gets_its_gradient(mode):
    w = un.Variable(2.0)
    power = mode(lambda: un.scan(lambda c, _: (c * w, None), 1.0, length=5)[0])
    with un.GradientTape() as outer:
        with un.GradientTape() as inner:
            y = power()
        first = inner.gradient(y, w)
    assert (first.item(), outer.gradient(first, w).item()) == (80, 160)


def test_the_rules_inside_come_from_the_tapes_registry(mode):
    registry = un.gradient_registry.copy()
    registry.register("sin", lambda op: lambda g: [g * 3], replace=True)
    x = un.asarray(1.0)
    with un.GradientTape(registry=registry) as tape:
        tape.watch(x)
        y = mode(lambda x: un.scan(lambda c, _: (un.sin(c), None), x, length=2)[0])(x)
    assert tape.gradient(y, x).item() == 9


def test_a_custom_gradient_inside_may_close_over_the_outside(mode):
    def fn(x, scale):
        @un.custom_gradient
        def scaled_backward(c):
            return c, lambda g: [g * scale]

        return un.scan(lambda c, _: (scaled_backward(c), None), x, length=3)[0]

    assert un.grad(mode(fn))(un.asarray(1.0), un.asarray(2.0)).item() == 8


def test_an_op_without_a_rule_matters_only_on_the_path(mode):
    opaque = un.define_op("opaque_in_scan", {"numpy": np.sin}, replace=True)
    fn = mode(lambda x: un.scan(lambda c, _: (c * 2, opaque(c)), x, length=2))
    assert un.grad(lambda x: fn(x)[0])(un.asarray(1.0)).item() == 4
    with pytest.raises(un.MissingGradientError, match="opaque_in_scan"):
        un.grad(lambda x: fn(x)[1].sum())(un.asarray(1.0))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: un.scan(lambda c, r: (r, r), x, x), un.ShapeError, "before and after"),
        (lambda x: un.scan(lambda c, r: (c > 0, r), x, x), un.DTypeError, "before and after"),
        (lambda x: un.scan(lambda c, r: ([c], r), x, x), un.ShapeError, "one structure"),
        (lambda x: un.scan(lambda c, r: c, x, x), un.DTypeError, "a pair"),
        (lambda x: un.scan(lambda c, r: (c, r), x, (x, x[:1])), un.ShapeError, "must be equal"),
        (lambda x: un.scan(lambda c, r: (c, r), x, x, length=5), un.ShapeError, "must be equal"),
        (lambda x: un.scan(lambda c, r: (c, r), x), un.ShapeError, "needs the length"),
        (lambda x: un.while_loop(lambda c: c > 0, un.sin, x), un.ShapeError, "a scalar"),
        (lambda x: un.while_loop(un.any, lambda c: c[1:], x), un.ShapeError, "before and after"),
    ],
)
def test_bad_loops(mode, call, error, message):
    with pytest.raises(error, match=message):
        mode(call)(un.ones(2))


def halvings(x, max_steps=None):
    return un.while_loop(lambda x: x > 1, lambda x: x / 2, x, max_steps)


def test_a_while_loop_stops_at_max_steps(mode):
    assert [mode(halvings)(un.asarray(40.0), n).item() for n in (None, 2, 0)] == [0.625, 10, 40]


def test_the_gradient_of_a_while_loop(mode):
    assert mode(un.grad(halvings))(un.asarray(40.0), 9).item() == 1 / 64


def test_a_while_loop_needs_no_max_steps_for_derivatives(backend):
    assert un.grad(halvings)(40.0).item() == un.jvp(halvings, (40.0,), (1.0,))[1].item() == 1 / 64
    assert un.grad(un.function(halvings))(un.asarray(40.0)).item() == 1 / 64


def test_a_bad_index_ends_a_loop_that_would_not_end(mode):
    table = un.ones(3)
    endless = mode(lambda i: un.while_loop(lambda i: table[i] > 0, lambda i: i + 1, i))
    with pytest.raises(un.BoundsError, match="index 3 is out of range"):
        endless(un.asarray(0))


def test_the_graph_does_not_grow_with_the_length():
    def nodes(length):
        fn = un.grad(lambda x: un.scan(lambda c, _: (un.sin(c), None), x, length=length)[0])
        return [node.op for node in un.make_graph(fn, 1.0).nodes]

    assert nodes(10) == nodes(10_000)
    assert nodes(10).count("scan") == 2


def test_a_wrapper_sees_the_ops_inside(backend):
    seen = []

    class Logged(un.Operation):
        def __init__(self, inner):
            self.name, self.inner = inner.name, inner

        def execute(self, *inputs, **attrs):
            seen.append(self.name)
            return self.inner.execute(*inputs, **attrs)

    class Logging(un.WrapperContext):
        wrap = staticmethod(Logged)

    fn = un.function(lambda x: un.scan(lambda c, _: (un.sin(c), None), x, length=3)[0])
    with Logging():
        assert fn(un.asarray(1.0)).item() == pytest.approx(np.sin(np.sin(np.sin(1))), rel=1e-15)
    assert seen.count("sin") == 3


def test_a_bad_index_raises_though_the_loop_after_it_would_not_end(mode):
    @mode
    def count(steps, index):
        step = steps[index]
        return un.cond(
            index > 0, lambda: un.while_loop(lambda x: x < 5, lambda x: x + step, 0.0), lambda: step
        )

    with pytest.raises(un.BoundsError):
        count(un.asarray([1.0, 0.0]), un.asarray(7))


def test_the_condition_cannot_change_the_state(mode):
    def is_small(x):
        x += 1
        return x < 5

    assert mode(lambda x: un.while_loop(is_small, lambda x: x + 1, x))(un.asarray(0.0)) == 4


def test_a_number_gets_its_dtype_in_the_shortest_loops(mode):
    @mode
    def short(xs):
        rows = un.scan(lambda total, x: (total + x, total), 0, xs)[1]
        return rows, un.while_loop(lambda x: x > 5, lambda x: x + xs[0], 0)

    assert [x.dtype for x in short(un.ones(1, un.float32))] == [un.float32] * 2


def test_nested_loops_that_start_from_numbers_are_traced_once():
    calls = []

    def nested(depth, x):
        if not depth:
            calls.append(x)
            return x
        return un.scan(lambda total, _: (total + nested(depth - 1, x), None), 0.0, length=2)[0]

    assert un.function(nested)(6, un.asarray(1.0)) == 64
    assert len(calls) == 1


def test_a_number_in_the_state_is_a_float64_once_a_step_has_made_it_one():
    def step(total, _):
        return total + un.asarray(0.1), total * un.ones((), un.float32)

    assert un.function(lambda: un.scan(step, 0.0, length=3)[1])().tolist() == [0, 0.1, 0.2]
