import subprocess
import sys

import numpy as np
import pytest

import unified as un
from unified import extend

X = np.array([0.5, -1.0, 2.0])
G = np.arange(24.0).reshape(2, 3, 4)


def close(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-12)


def test_any_op_runs_by_its_name(mode):
    close(mode(lambda x: extend.apply("tanh_slope", x))(X), np.cosh(X) ** -2)
    close(mode(lambda x: extend.apply("subtract", 1, x))(X), 1 - X)
    close(mode(lambda x: extend.apply("sum", x, keepdims=True, axis=(0,)))(X), [X.sum()])
    close(mode(lambda x: extend.apply_many("eigh", x)[0])(np.diag(X)), np.sort(X))


def test_a_custom_op_runs_by_its_name_as_last_defined(name):
    for kernel in (np.sin, np.cos):
        un.define_op(name, {"numpy": kernel}, replace=True)
        close(extend.apply(name, X), kernel(X))


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "error", "message"),
    [
        ("tahn", [X], {}, un.UnsupportedOpError, "tanh"),
        ("add", [X], {}, un.DTypeError, "1 inputs"),
        ("add", [X, X[:2]], {}, un.ShapeError, "add"),
        ("sin", [X], {"axis": 0}, un.DTypeError, "attributes"),
        ("sum", [X], {"axis": (0,)}, un.DTypeError, "keepdims"),
        ("eigh", [np.eye(2)], {}, un.DTypeError, "apply_many"),
    ],
)
def test_a_bad_call_is_refused(op, inputs, attrs, error, message):
    with pytest.raises(error, match=message):
        extend.apply(op, *map(un.asarray, inputs), **attrs)


def test_a_definition_has_traits_and_a_shape_rule():
    op = extend.get_definition("matmul")
    assert (op.arity, op.linear, op.is_elementwise) == (2, extend.Linear.EACH, False)
    assert op.infer(G, G.transpose(0, 2, 1)) == (un.TensorSpec((2, 3, 3), "float64"),)


def test_unbroadcast():
    g = un.asarray(G)
    close(extend.unbroadcast(g, (3, 1)), G.sum((0, 2))[:, None])
    close(extend.unbroadcast(g, [2, 3, 4]), G)
    close(extend.unbroadcast(g, ()), G.sum())
    with pytest.raises(un.ShapeError, match=r"broadcasts to \(2, 3, 4\); got \(2,\)"):
        extend.unbroadcast(g, (2,))


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axes", [(), (1,), (0, -1), (0, 1, 2)])
def test_broadcast_reduced(axes, keepdims):
    found = extend.broadcast_reduced(un.sum(G, axes, keepdims=keepdims), G.shape, axes)
    close(found, np.broadcast_to(G.sum(axes, keepdims=True), G.shape))


def test_broadcast_reduced_refuses_another_shape():
    with pytest.raises(un.ShapeError, match=r"got \(4, 2\)"):
        extend.broadcast_reduced(un.ones((4, 2)), G.shape, (1,))


def test_slopes_and_matrices_are_conjugated():
    close(extend.times_slope(un.asarray([2 + 0j, 0]), un.asarray([1j, np.inf])), [-2j, 0])
    close(extend.adjoint(un.asarray(1j * G)), -1j * G.transpose(0, 2, 1))


def test_binary_backward_sums_and_skips(name, mode):
    def rule(op):
        return extend.binary_backward(op, lambda g: 2 * g, lambda g: pytest.fail("not followed"))

    op = extend.composition(name=name, gradient=rule)(lambda x, y: 2 * x + y)
    close(mode(un.grad(lambda x: un.sum(op(x[:, None], G))))(X), np.full(3, 16.0))


def test_a_sparse_gradient_is_added_into_the_others(name):
    added = []

    def rule(op):
        shape = op.inputs[0].shape

        def add(total, g):
            added.append(total.shape)
            return extend.apply("scatter_add", total, g, un.asarray(0))

        return extend.SparseBackward(lambda g: un.pad(g[None], (0, shape[0] - 1)), add, 1)

    first = extend.composition(name=name, gradient=rule)(lambda x: x[0])
    close(un.grad(lambda x: first(x) + 2 * first(x))(X), [3, 0, 0])
    assert added


def test_an_eager_gradient_loads_no_graphs_and_each_name_loads_first():
    code = """
import sys
import unified as un

un.grad(un.sin)(1.0)
heavy = ("unified._graph", "unified._batching", "unified._control", "unified._distributed")
assert not [name for name in sys.modules if name.startswith(heavy)]
for name in [name for name in un.extend.__all__ if name not in vars(un.extend)]:
    for module in [module for module in sys.modules if module.partition(".")[0] == "unified"]:
        del sys.modules[module]
    getattr(__import__("unified").extend, name)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
