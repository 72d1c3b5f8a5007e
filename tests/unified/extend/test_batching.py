import numpy as np
import pytest

import unified as un
from unified import extend

ROWS = np.arange(300.0).reshape(100, 3)


@pytest.fixture
def calls():
    return []


@pytest.fixture
def dot(name, calls):
    """An op whose kernel takes leading axes, and notes the shapes that it gets."""

    def kernel(x, y, *, scale=1.0):
        calls.append((x.shape, y.shape))
        return scale * (x * y).sum(-1)

    def infer(x, y, **attrs):
        return un.TensorSpec(un.broadcast_shapes(x.shape, y.shape)[:-1], x.dtype)

    def rule(op):
        x, y = op.inputs
        return lambda g: [
            extend.unbroadcast(g[..., None] * b, a.shape) for a, b in ((x, y), (y, x))
        ]

    return un.define_op(name, {"numpy": kernel}, rule, infer)


def give_rule(name, op, **options):
    extend.register_batching(name, **options)(lambda xs, is_batched, **attrs: op(*xs, **attrs))


def test_a_hundred_rows_are_one_call(name, dot, calls, mode):
    give_rule(name, dot)
    found = mode(un.vmap(lambda x, y: dot(x, y, scale=2.0), in_axes=(0, None)))(ROWS, ROWS[1])
    np.testing.assert_array_equal(found.numpy(), 2 * ROWS @ ROWS[1])
    assert calls == [((100, 3), (3,))]


def test_the_rule_sees_the_batch_first_and_which_inputs_have_it(name, dot):
    seen = []

    @extend.register_batching(name)
    def rule(inputs, is_batched):
        seen.append(([x.shape for x in inputs], is_batched))
        return dot(*inputs)

    un.vmap(dot, in_axes=(None, 1))(ROWS[0], ROWS.T)
    assert seen == [([(3,), (100, 3)], (False, True))]


def test_nested_maps_and_gradients_go_through_the_rule(name, dot, calls, mode):
    give_rule(name, dot)
    x = ROWS.reshape(10, 10, 3)
    gradient = mode(un.grad(lambda x: un.sum(un.vmap(un.vmap(dot))(x, x) ** 2)))(x)
    np.testing.assert_array_equal(gradient.numpy(), 4 * (x * x).sum(-1, keepdims=True) * x)
    assert calls == [(x.shape, x.shape)]


@pytest.mark.parametrize(
    "make", [lambda f: un.vmap(un.function(f)), lambda f: un.function(un.vmap(f))]
)
def test_a_new_rule_reaches_what_was_compiled_before(name, dot, calls, make):
    run = make(dot)
    run(ROWS, ROWS)
    assert len(calls) == 100
    give_rule(name, dot)
    np.testing.assert_array_equal(run(ROWS, ROWS).numpy(), (ROWS * ROWS).sum(1))
    assert len(calls) == 101


def test_a_rule_is_replaced_only_on_request(name, dot):
    extend.register_batching(name)(lambda inputs, is_batched: pytest.fail("the old rule ran"))
    with pytest.raises(un.AlreadyExistsError, match="replace=True"):
        give_rule(name, dot)
    give_rule(name, dot, replace=True)
    un.vmap(dot)(ROWS, ROWS)


def test_redefining_the_op_drops_its_rule(name, dot):
    give_rule(name, dot)
    flip = un.define_op(name, {"numpy": lambda x: x[::-1]}, replace=True)
    np.testing.assert_array_equal(un.vmap(flip)(ROWS).numpy(), ROWS[:, ::-1])


def test_a_composition_with_several_outputs(name, mode):
    op = extend.composition(name=name)(lambda x: (un.min(x, -1), un.max(x, -1)))
    extend.register_batching(name)(lambda inputs, is_batched: op(*inputs))
    assert [node.op for node in un.make_graph(un.vmap(op), ROWS).nodes].count(name) == 1
    np.testing.assert_array_equal(un.stack(mode(un.vmap(op))(ROWS), 1).numpy(), ROWS[:, ::2])


def test_a_rule_that_updates_an_input_changes_no_other_tensor(name):
    op = un.define_op(name, {"numpy": lambda x: x + 1})

    @extend.register_batching(name)
    def rule(inputs, is_batched):
        (x,) = inputs
        x += 1
        return x

    np.testing.assert_array_equal(un.vmap(lambda x: op(x) + x)(ROWS).numpy(), 2 * ROWS + 1)


@pytest.mark.parametrize(
    ("result", "error", "message"),
    [
        (lambda x: None, un.DTypeError, "must return a tensor"),
        (lambda x: ROWS[:, 0], un.DTypeError, "must return a tensor"),
        (lambda x: (x[:, 0], 0), un.DTypeError, "must return a tensor"),
        (lambda x: x[0], un.ShapeError, r"float64\[100\].*got float64\[3\]"),
        (lambda x: x[:, 0] > 0, un.DTypeError, r"float64\[100\].*got bool\[100\]"),
    ],
)
def test_a_bad_result_is_refused(name, dot, result, error, message):
    extend.register_batching(name)(lambda inputs, is_batched: result(inputs[0]))
    with pytest.raises(error, match=f"{name}: .*{message}"):
        un.vmap(dot)(ROWS, ROWS)


@pytest.mark.parametrize(
    ("op", "error"),
    [
        ("sin", un.AlreadyExistsError),
        ("distributed.all_sum", un.AlreadyExistsError),
        ("no_such_op", un.UnsupportedOpError),
        (un.sin, un.DTypeError),
    ],
)
def test_only_a_users_op_takes_a_rule(op, error):
    with pytest.raises(error):
        extend.register_batching(op)(lambda inputs, is_batched: inputs)


def test_a_composition_keeps_a_rule_from_later_or_from_a_tape(name):
    double, x = extend.composition(name=name)(lambda x: x * 2), un.ones(2)
    mapped, registry = un.function(un.vmap(double)), un.gradient_registry.copy()
    mapped(x)

    def rule(op):
        return lambda g: [g * 100]

    registry.register(name, rule)
    with un.GradientTape(registry=registry) as tape:
        tape.watch(x)
        y = un.vmap(double)(x)
    assert tape.gradient(y, x).tolist() == [100, 100]
    un.register_gradient(name)(rule)
    assert un.grad(lambda x: un.sum(mapped(x)))(x).tolist() == [100, 100]
