import numpy as np
import pytest

import unified as un
from unified import extend

X = np.array([0.5, -1.0, 2.0])
ROWS = np.arange(6.0).reshape(2, 3)


def close(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-12)


def sevens(op):
    """A rule that no body has, so a test can tell which of the two ran."""
    return lambda g: [7 * g]


def test_the_body_gives_values_shapes_and_gradients(name, mode):
    op = extend.composition(name=name)(lambda x, y, *, axis: un.sum(un.sin(x) * y, axis))
    close(mode(lambda x, y: op(x, y, axis=0))(X, ROWS), (np.sin(X) * ROWS).sum(0))
    gradient = un.grad(lambda x, y: un.sum(op(x, y, axis=1)))
    close(mode(gradient)(X, ROWS), np.cos(X) * ROWS.sum(0))


def test_it_takes_the_name_and_the_docstring_of_its_function(name):
    def body(x):
        """Twice."""
        return 2 * x

    body.__name__ = name
    op = extend.composition(body)
    assert (op.__name__, op.__doc__) == (name, "Twice.")
    assert [node.op for node in un.make_graph(op, X).nodes] == [name]
    assert isinstance(extend.get_definition(name), extend.Composition)


def test_outputs_may_be_several_and_repeat_an_input(name, mode):
    op = extend.composition(name=name)(lambda x: (x, x, un.sum(x * x)))

    def loss(x):
        a, b, c = op(x)
        return un.sum(a + 2 * b) + c

    value, gradient = mode(un.value_and_grad(loss))(X)
    close(value, 3 * X.sum() + X @ X)
    close(gradient, 3 + 2 * X)


def test_a_tuple_of_one_stays_a_tuple(name):
    (y,) = extend.composition(name=name)(lambda x: (-x,))(X)
    close(y, -X)


def test_its_own_rule_replaces_the_gradient_of_the_body(name, mode):
    op = extend.composition(name=name, gradient=sevens)(un.sin)
    close(mode(un.grad(lambda x: un.sum(op(x))))(X), np.full(3, 7.0))
    close(un.grad(lambda x: un.sum(mode(op)(x)))(X), np.full(3, 7.0))


def test_vmap_batches_the_body(name, mode):
    op = extend.composition(name=name)(lambda x: x / un.sum(x))
    close(mode(un.vmap(op))(ROWS), ROWS / ROWS.sum(1, keepdims=True))
    assert "scan" not in [node.op for node in un.make_graph(un.vmap(op), ROWS).nodes]


def test_a_tape_outside_vmap_sees_its_rule(name, mode):
    op = extend.composition(name=name, gradient=sevens)(un.sin)
    close(mode(un.grad(lambda x: un.sum(un.vmap(op)(x))))(ROWS), np.full((2, 3), 7.0))


def test_it_runs_inside_a_loop_and_on_constants(name, mode):
    op = extend.composition(name=name)(lambda x: 2 * x + 1)
    run = mode(lambda x: un.scan(lambda s, _: (op(s), None), x + op(un.ones(3)), length=2)[0])
    close(run(X), 4 * (X + 3) + 3)


def test_it_serves_named_sizes_and_files(name, backend, tmp_path):
    op = extend.composition(name=name)(lambda x, *, n: un.concat([x] * n))
    un.make_graph(lambda x: op(x, n=2), un.TensorSpec(("n",), "float64")).save(tmp_path / "graph")
    graph = un.load_graph(tmp_path / "graph")
    for size in (1, 3):
        close(graph(X[:size]), np.tile(X[:size], 2))


def test_a_redefinition_reaches_compiled_functions_and_drops_the_rule(name, mode):
    op = extend.composition(name=name, gradient=sevens)(un.sin)
    run = mode(un.value_and_grad(lambda x: un.sum(op(x))))
    close(run(X)[0], np.sin(X).sum())
    extend.composition(name=name, replace=True)(un.exp)
    value, gradient = run(X)
    close(value, np.exp(X).sum())
    close(gradient, np.exp(X))


def test_a_composition_and_an_op_with_kernels_can_replace_each_other(name, mode):
    run = mode(un.define_op(name, {"numpy": np.sin}))
    close(run(X), np.sin(X))
    extend.composition(name=name, replace=True)(un.exp)
    close(run(X), np.exp(X))
    un.define_op(name, {"numpy": np.cos}, replace=True)
    close(run(X), np.cos(X))


def test_with_infer_a_trace_does_not_run_the_body(name):
    op = extend.composition(name=name, infer=lambda x: x)(lambda x: pytest.fail("it ran"))
    assert un.make_graph(op, X).outputs[0].shape == (3,)


def test_infer_must_agree_with_the_body(name):
    op = extend.composition(name=name, infer=lambda x: x)(un.sum)
    with pytest.raises(un.ShapeError, match=r"says float64\[3\], but the body returns float64\[\]"):
        op(X)


def test_the_body_cannot_close_over_a_variable(name, mode):
    weight = un.Variable(2.0)
    op = extend.composition(name=name)(lambda x: weight * x)
    with pytest.raises(un.TraceError, match="Pass it as an input"):
        mode(op)(X)


def test_the_body_cannot_have_effects(name):
    noted = un.define_op(f"{name}_inner", {"numpy": lambda x: x}, stateful=True)
    with pytest.raises(un.TraceError, match="stateful"):
        extend.composition(name=name)(noted)(X)


@pytest.mark.parametrize("result", [None, 1.0, (), {"a": 1}])
def test_the_body_must_return_tensors(name, result):
    with pytest.raises(un.DTypeError, match="must return a tensor"):
        extend.composition(name=name)(lambda x: result)(X)


def test_a_name_is_taken_once(name):
    extend.composition(name=name)(un.sin)
    with pytest.raises(un.AlreadyExistsError, match="replace=True"):
        extend.composition(name=name)(un.sin)
    with pytest.raises(un.AlreadyExistsError, match="built-in"):
        extend.composition(name="relu", replace=True)(un.sin)


@pytest.mark.parametrize("body", ["a name", lambda x: x])
def test_it_needs_a_function_and_a_name(body):
    with pytest.raises(un.DTypeError, match="name="):
        extend.composition(body)


def test_the_bounds_check_of_an_unused_composition_stays(name):
    pick = extend.composition(name=name)(lambda x: x[un.argmax(x) + 5])
    graph = un.make_graph(lambda x: (pick(x), x)[1], un.ones(3)).optimize()
    with pytest.raises(un.BoundsError):
        graph(un.ones(3))
