"""XLA takes long to compile, so it is asked to as seldom as possible."""

import jax
import numpy as np
import pytest

import unified as un
from unified.backends.jax import context, new_shapes


def assign(x, i):
    x = x.copy()
    x[i] = i
    return x


@pytest.mark.parametrize(
    "use",
    [
        pytest.param(lambda x, i: x[i], id="item"),
        pytest.param(lambda x, i: x[i : i + 4 : 2, -i], id="slice"),
        pytest.param(lambda x, i: x[[i, 0]], id="list"),
        pytest.param(lambda x, i: x * (i + 0.5) + i, id="scalars"),
        pytest.param(assign, id="assignment"),
    ],
)
@pytest.mark.usefixtures("compiling_at_once")
def test_a_new_position_or_scalar_compiles_nothing(backend, compilations, use):
    array = np.arange(143.0).reshape(13, 11)
    x = un.asarray(array)
    use(x, 1)
    compilations.clear()
    for i in range(2, 9):
        assert use(x, i).tolist() == use(array, i).tolist()
    assert compilations == []


@pytest.mark.usefixtures("compiling_at_once")
def test_the_gradient_of_an_item_does_not_compile_per_position(backend, compilations):
    gradient, x = un.grad(lambda x, i: x[i]), un.ones(7)
    gradient(x, 0)
    compilations.clear()
    assert [gradient(x, i).tolist() for i in range(7)] == np.eye(7).tolist()
    assert compilations == []


def test_a_compiled_call_is_one_executable(backend, compilations, monkeypatch):
    w, x, i = un.Variable(np.ones(3)), un.asarray([1.0, 2.0, 3.0]), un.asarray([0, 2])
    inner = un.function(lambda w, x, i: (w * w * x)[i].sum())

    @un.function
    def step(x, i, rate):
        w.assign_sub(rate * un.grad(inner)(w, x, i))

    runs, original = [], jax.stages.Compiled.__call__
    monkeypatch.setattr(
        jax.stages.Compiled, "__call__", lambda self, *xs: runs.append(self) or original(self, *xs)
    )
    compilations.clear()
    step(x, i, 0.25)
    step(x, i, 0.5)
    assert (len(compilations), len(runs)) == (1, 2)
    assert w.tolist() == [0, 1, 1]


def test_both_passes_of_a_recorded_call_are_compiled_once(backend, compilations):
    gradient = un.grad(un.function(lambda x: (x * x * x).sum()))
    gradient(np.ones(2))
    compilations.clear()
    assert gradient(np.array([2.0, 3.0])).tolist() == [12, 27]
    assert compilations == []


def test_the_cache_of_eager_executables_is_bounded(monkeypatch):
    monkeypatch.setattr(context, "MAX_EAGER_EXECUTABLES", 2)
    with un.backend(context.JaxContext()) as small:
        for size in (1, 2, 3, 1):
            assert un.sum(np.ones(size)).item() == size
    assert len(small.executables) == 2


@un.backend(context.JaxContext())  # which has counted no uses yet
def test_new_small_shapes_compile_nothing(compilations):
    def work(xp, x):
        return xp.concat([xp.floor(x.T / 7) * x[::-1, 0], x[[0]].T * x[:, 1]])[1:]

    work(un, un.ones((2, 2)))
    compilations.clear()
    for rows in range(3, 9):
        array = np.arange(rows * 5.0).reshape(rows, 5) * 7
        assert work(un, un.asarray(array)).tolist() == work(np, array).tolist()
    assert compilations == []


@pytest.mark.parametrize(
    "use",
    [
        pytest.param(lambda x: x[1:9:3, ::-2], id="slice"),
        pytest.param(lambda x: assign(x, 3), id="assignment"),
        pytest.param(lambda x: x.T[[2, 2, 0]], id="gather"),
        pytest.param(lambda x: x / 49, id="quotient"),
    ],
)
def test_a_shape_that_keeps_coming_gets_an_executable_with_the_same_result(compilations, use):
    array = np.arange(143.0).reshape(13, 11) * 49
    with un.backend(context.JaxContext()):
        x = un.asarray(array)
        use(x)
        compilations.clear()
        for _ in range(new_shapes.USES_BEFORE_COMPILING + 1):
            assert use(x).tolist() == use(array).tolist()
    assert compilations


@pytest.mark.parametrize("size", [4, 1 << 17], ids=["inline", "asynchronous"])
def test_each_call_keeps_its_own_floats(size):
    scaled = un.function(lambda x, a, b: (x * a + b, a))
    with un.backend("jax"):
        x = un.ones(size)
        results = [scaled(x, i + 0.1, i + 0.2 if i % 3 else 0.5) for i in range(20)]
    for i, (y, a) in enumerate(results):
        assert (y.numpy()[0], a.item()) == (i + 0.1 + (i + 0.2 if i % 3 else 0.5), i + 0.1)


@pytest.mark.parametrize("size", [(), (3,), (5000,)])
def test_quick_compiling_does_not_cancel_a_logarithm(backend, size):
    def fn(x, w):
        y = un.exp(x)
        return y, un.log(y), y**0.001, w @ w

    found = un.function(fn)(np.full(size, 1000.0), np.ones((800, 800) if size == (5000,) else 2))
    assert all(np.isposinf(x.numpy()).all() for x in found[:3])


@pytest.mark.parametrize("count", [0, 1, 3, 40])
def test_a_repeated_call_gives_each_result_its_own_value(backend, count):
    fn = un.function(lambda xs, rate: [x * rate + i for i, x in enumerate(xs)])
    for call, rate in enumerate([0.5, 0.5, 1.5, 2.5, 0.5]):
        with un.backend("numpy" if call == 3 else "jax"):
            xs = [un.full(i % 3 + 1, call, un.float32) for i in range(count)]
        found = [(y.dtype, y.tolist()) for y in fn(xs, rate)]
        assert found == [(un.float32, [call * rate + i] * (i % 3 + 1)) for i in range(count)]
