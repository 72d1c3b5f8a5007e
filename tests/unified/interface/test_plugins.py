"""A plugin with only the required primitives gets everything else from us."""

from functools import partial

import numpy as np
import pytest
from scipy import special

import unified as un
from tests.unified.interface.toy_backends import Delegating, Frozen, Lists, Minimal, Thrifty

X = np.array([[0.5, -1.0, 2.0], [1.5, 0.25, -3.0]])
LABELS = np.array([2, 0])
PLUGINS = {
    "minimal": Minimal,
    "frozen": Frozen,
    "lists": Lists,
    "thrifty": Thrifty,
    "to-numpy": Delegating,
    "to-graph": partial(Delegating, "graph"),
}

assert_close = partial(np.testing.assert_allclose, rtol=1e-12)


@pytest.fixture(params=PLUGINS)
def backend(request):
    """Takes the place of the built-in backends, for `mode` too."""
    with un.backend(PLUGINS[request.param]()) as context:
        yield context


def _failing(run):
    return type("Failing", (Minimal,), {"name": "failing", "run": run})()


@pytest.mark.parametrize(
    ("ours", "reference"),
    [
        (un.nn.softmax, lambda x: special.softmax(x, -1)),
        (un.nn.log_softmax, lambda x: special.log_softmax(x, -1)),
        (un.nn.logsumexp, special.logsumexp),
        (un.nn.relu, lambda x: np.maximum(x, 0)),
        (un.mean, np.mean),
        (lambda x: un.clip(x, -1, 1), lambda x: np.clip(x, -1, 1)),
        (lambda x: un.any(x > 1.75, axis=1), lambda x: np.any(x > 1.75, axis=1)),
        (
            lambda x: un.stack([x, -x])[:, [1, 0], ::-2],
            lambda x: np.stack([x, -x])[:, [1, 0], ::-2],
        ),
    ],
)
def test_compositions(mode, ours, reference):
    assert_close(mode(ours)(un.asarray(X)).numpy(), reference(X))


def test_the_gradient_of_a_model(mode):
    def loss(w):
        return un.sum(un.nn.cross_entropy(un.tanh(X @ w), LABELS))

    w = np.arange(9.0).reshape(3, 3) / 9
    hidden = np.tanh(X @ w)
    expected = X.T @ ((special.softmax(hidden, 1) - np.eye(3)[LABELS]) * (1 - hidden**2))
    assert_close(mode(un.grad(loss))(w).numpy(), expected)
    assert_close(un.grad(mode(loss))(w).numpy(), expected)


def test_higher_orders_where_every_value_is_the_same(mode):
    fn = mode(lambda x: x * x * x * 1)
    assert [un.grad(fn)(1.0).item(), un.grad(un.grad(fn))(1.0).item()] == [3, 6]


def test_equal_values_are_separate_sources(mode):
    x, y = un.asarray(1.0), un.asarray(1.0)
    v, w = mode(lambda a: (a * a, a * a))(x)
    with un.GradientTape() as tape:
        tape.watch([x, y, v, w])
        total = x + 2 * y + 3 * v + 4 * w
    assert [g.item() for g in tape.gradient(total, [x, y, v, w])] == [1, 2, 3, 4]


def test_an_argument_that_is_also_closed_over(mode):
    x = un.asarray(3.0)
    assert un.grad(mode(lambda a: a * x))(x).item() == 3


def test_markers_and_variables(mode):
    v = un.Variable(3.0)
    clipped = un.custom_gradient(lambda x: (x, lambda g: [un.clip(g, -1, 1)]))

    @mode
    def step():
        with un.GradientTape() as tape:
            loss = v * un.stop_gradient(v) + 5 * clipped(v)
        v.assign_sub(tape.gradient(loss, v) / 2)

    step()
    step()
    assert v.item() == 0


def test_a_bad_index_raises(mode):
    with pytest.raises(un.BoundsError, match="index 2"):
        mode(lambda x, i: x[i])(un.asarray(X), un.asarray([0, 2]))


def test_a_custom_op_runs_on_the_host(mode):
    cube_root = un.define_op("plugin_test_cbrt", {"numpy": np.cbrt}, replace=True)
    assert_close(mode(cube_root)(X).numpy(), np.cbrt(X))


def test_gradients_cross_to_a_built_in_backend_and_back(mode):
    def fn(x):
        y = x * x
        with un.backend("numpy"):
            z = mode(lambda a, b: a * b)(x, y)
        return z * x

    assert un.grad(fn)(1.0).item() == 4


def test_a_kernel_of_its_own_for_a_custom_op():
    op = un.define_op(
        "plugin_test_negative", {"lists": lambda values: [-x for x in values]}, replace=True
    )
    with un.backend(Lists()):
        assert op(np.array([1.0, 2.0])).tolist() == [-1, -2]


@pytest.mark.parametrize("other", ["numpy", "graph", "jax"])
def test_a_delegating_context_is_asked_for_every_op(other):
    with un.backend(Delegating(other)) as context:
        x = un.asarray(0.0)
        results = [un.exp(x), un.function(un.cos)(x)]
        assert un.current_backend() is context
    assert context.asked == ["exp", "cos"]
    assert [(y.handle.context.name, y.item()) for y in results] == [(other, 1)] * 2


def test_a_value_is_copied_to_a_backend_once():
    class Counting(Minimal):
        copies = 0

        def handle(self, array, device=None):
            self.copies += array.shape == X.shape
            return super().handle(array)

    x = un.asarray(X)
    with un.backend(Counting()) as context:
        un.sum(x)
        with un.GradientTape():
            un.function(un.max)(x)
    assert context.copies == 1


def test_its_own_compile_is_called_once_per_graph():
    class Compiling(Minimal):
        compiled = 0

        def compile(self, graph):
            self.compiled += 1
            return super().compile(graph)

    fn = un.function(lambda x: x * x)
    with un.backend(Compiling()) as context:
        assert [fn(x).item() for x in (2.0, 3.0)] == [4, 9]
        assert context.compiled == 1
        assert [un.grad(fn)(x).item() for x in (2.0, 3.0)] == [4, 6]
        assert context.compiled == 3


@pytest.mark.parametrize("wrap", [lambda fn: fn, un.function], ids=["eager", "compiled"])
@pytest.mark.parametrize(
    "run",
    [
        lambda self, name, inputs, attrs: 1 / 0,
        lambda self, name, inputs, attrs: inputs[0],
        lambda self, name, inputs, attrs: (inputs[0].native,),
        lambda self, name, inputs, attrs: (),
        lambda self, name, inputs, attrs: inputs * 2,
    ],
    ids=["raises", "bare-handle", "array", "too-few", "too-many"],
)
def test_a_faulty_kernel_is_named(wrap, run):
    with un.backend(_failing(run)), pytest.raises(un.BackendError, match=r"exp.*'failing'"):
        wrap(un.exp)(X)


def test_a_missing_primitive_is_named():
    class WithoutExp(Minimal):
        def operation(self, name):
            return super().operation("none" if name == "exp" else name)

    with un.backend(WithoutExp()), pytest.raises(un.UnsupportedOpError, match=r"exp.*'minimal'"):
        un.nn.softmax(X)


@pytest.mark.parametrize(
    "make",
    [
        lambda: un.asarray(X),
        lambda: un.astype(un.ones(2, dtype=un.float32), un.float64),
        lambda: un.function(lambda x: un.astype(x, un.float64))(un.ones(2, dtype=un.float32)),
    ],
    ids=["asarray", "astype", "compiled"],
)
def test_a_dtype_that_the_backend_lacks(make):
    class Narrow(Minimal):
        dtypes = frozenset({un.bool, un.int64, un.float32})

    with un.backend(Narrow()), pytest.raises(un.DTypeError, match="float64"):
        make()
