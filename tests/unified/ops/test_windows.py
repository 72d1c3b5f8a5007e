"""Slices whose place is traced, such as `x[i : i + 4]`, and indices along later axes."""

import numpy as np
import pytest
from hypothesis import strategies as st

import unified as un
from tests.unified.ops.keys import KINDS, SHAPE, keys
from tests.unified.ops.support import assert_same, for_examples, numbered, shapes
from tests.unified.ops.test_indexing import check_key
from unified._ops import indexing

_ROWS = np.array([2, 0, 2])

# For the shape (6, 7, 8), and an `i` of 1 or 2.
WINDOWS = {
    "first axis": lambda i: np.s_[i : i + 4],
    "last axis": lambda i: np.s_[..., i - 1 : i + 2],
    "number first": lambda i: np.s_[:, i : 4 + i],
    "blocks": lambda i: np.s_[2 * i : 2 * i + 2, :, i * 2 : (i + 1) * 2],
    "from the end": lambda i: np.s_[5 - i : -i + 6],
    "made twice": lambda i: np.s_[i // 2 : i // 2 + 3, i * i : i * i + 1],
    "steps": lambda i: np.s_[i : i + 4 : 2, i + 4 : i - 1 : -2],
    "empty": lambda i: np.s_[i:i, i + 1 : i],
    "beside slices": lambda i: np.s_[::-2, None, i : i + 2, 1:, None],
    "beside an int": lambda i: np.s_[-1, i : i + 2],
    "beside an index": lambda i: np.s_[i : i + 3, i],
    "before an array": lambda i: np.s_[i : i + 2, _ROWS],
    "between arrays": lambda i: np.s_[_ROWS, i : i + 2, _ROWS],
    "between an int and an array": lambda i: np.s_[1, i : i + 2, _ROWS],
    "beside a bool": lambda i: np.s_[i : i + 2, :, True],
}


def read_write_and_add(key_at, x, i):
    changed, added = x.copy(), x.copy()
    changed[key_at(i)] = -2 * x[key_at(i)]
    added[key_at(i)] += 100
    return x[key_at(i)], changed, added


@pytest.mark.parametrize("kind", WINDOWS)
def test_a_window_is_read_and_written_as_in_numpy(backend, kind):
    x, key_at = numbered((6, 7, 8)), WINDOWS[kind]
    compiled = un.function(lambda x, i: read_write_and_add(key_at, x, i))
    for i in (1, 2):
        results = compiled(un.asarray(x), un.asarray(i))
        for result, expected in zip(results, read_write_and_add(key_at, x, i), strict=True):
            assert_same(result, expected)


@pytest.mark.parametrize("kind", WINDOWS)
@pytest.mark.parametrize("compiled", [False, True])
def test_each_row_of_vmap_has_its_own_window(kind, compiled):
    x, key_at, starts = numbered((6, 7, 8)), WINDOWS[kind], [2, 1, 2]
    mapped = un.vmap(lambda i: read_write_and_add(key_at, un.asarray(x), i))
    results = (un.function(mapped) if compiled else mapped)(un.asarray(starts))
    rows = [read_write_and_add(key_at, x, i) for i in starts]
    for result, expected in zip(results, zip(*rows, strict=True), strict=True):
        assert_same(result, np.stack(expected))


@pytest.mark.parametrize("compiled", [False, True])
def test_windows_under_two_vmaps(compiled):
    x = numbered((9,))
    inner = un.vmap(lambda x, i, j: x[i + j : j + i + 2], (None, None, 0))
    both = un.vmap(inner, (None, 0, None))
    result = (un.function(both) if compiled else both)(un.asarray(x), un.arange(3), un.arange(4))
    assert_same(result, np.array([[x[i + j : i + j + 2] for j in range(4)] for i in range(3)]))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint64"])
def test_the_start_may_have_any_integer_dtype(dtype):
    x = numbered((300,))
    read = un.function(lambda x, i: x[i - 1 : i + 2])
    assert_same(read(un.asarray(x), un.asarray(5, dtype)), x[4:7])
    for edge in (0, np.iinfo(dtype).max):  # here a bound leaves the axis, or wraps around
        with pytest.raises(un.BoundsError):
            read(un.asarray(x), un.asarray(edge, dtype))


def smoothed(x, loop):
    """Run a filter over `x` in place, by a loop that gets a step, the state and a count."""

    def step(i, x):
        x = x.copy()
        x[i : i + 2] += 0.1 * x[i + 1 : i + 3] ** 2
        return x

    return loop(step, x, len(x) - 2)


def in_python(step, x, count):
    for i in range(count):
        x = step(i, x)
    return x


def by_scan(step, x, count):
    return un.scan(lambda x, i: (step(i, x), None), x, un.arange(count))[0]


def by_while_loop(step, x, count):
    return un.while_loop(lambda s: s[0] < count, lambda s: (s[0] + 1, step(*s)), (0, x), count)[1]


def by_cond_in_scan(step, x, count):
    return by_scan(lambda i, x: un.cond(i >= 0, lambda: step(i, x), lambda: x), x, count)


@pytest.mark.parametrize("loop", [by_scan, by_while_loop, by_cond_in_scan])
def test_windows_in_loops_have_first_and_second_derivatives(backend, loop):
    x, direction, h = np.linspace(0.1, 0.9, 7), np.cos(np.arange(7)), 1e-4

    def loss(x, loop=loop):
        return (smoothed(x, loop) ** 2).sum()

    def slope(x):
        return un.sum(un.grad(loss)(x) * direction)

    low, middle, high = (loss(x + n * h * direction, in_python) for n in (-1, 0, 1))
    first, second = un.function(un.value_and_grad(slope))(un.asarray(x))
    np.testing.assert_allclose(first, (high - low) / (2 * h), rtol=1e-6)
    np.testing.assert_allclose(second @ direction, (high - 2 * middle + low) / h**2, rtol=1e-5)


def test_a_bound_may_come_from_outside_the_loop():
    x = numbered((20,))

    @un.function
    def windows(x, i):
        start, stop = 4 * i, 4 * i + 3

        def step(state, _):
            return state, (x[i : i + 3], x[start : 4 * i + 3], x[4 * i : stop], x[start:stop])

        return un.scan(step, 0, length=1)[1]

    results = windows(un.asarray(x), un.asarray(2))
    assert_same(un.concat(results), np.stack([x[2:5], x[8:11], x[8:11], x[8:11]]))


def test_a_length_that_a_loop_changes_raises():
    @un.function
    def shrinking(x, i):
        i = i.copy()
        stop = i + 3

        def step(state, _):
            window = x[i:stop]
            i[...] = i + 1
            return state, window

        return un.scan(step, 0, length=2)[1]

    with pytest.raises(un.BoundsError, match="traced 3 apart, and are 2 apart"):
        shrinking(un.ones(9), un.asarray(1))


def test_a_long_unrolled_loop_finds_each_length():
    def total(x, i):
        result = 0.0
        for _ in range(200):
            result, i = result + x[i : i + 2], i + 1
        return result

    x = numbered((203,))
    assert_same(un.function(total)(un.asarray(x), un.asarray(2)), total(x, 2))


@pytest.mark.parametrize("start", [-1, -5, 7])
def test_a_window_that_leaves_its_axis_raises_or_is_clamped(backend, start):
    def window(x, i):
        return x[i : i + 4]

    x, i = un.arange(10), un.asarray(start)
    with pytest.raises(un.BoundsError, match=rf"(?s)starts at {start}.*0 to 6.*x\[i : i \+ 4\]"):
        un.function(window)(x, i)
    first = np.clip(start, 0, 6)
    assert_same(un.function(window, check_bounds=False)(x, i), np.arange(first, first + 4))
    assert_same(window(x, i), np.arange(10)[start : start + 4])  # with values, it is NumPy's slice


def test_a_window_longer_than_its_axis_raises():
    with pytest.raises(un.BoundsError, match="longer than its axis"):
        un.function(lambda x, i: x[i : i + 4])(un.ones(3), un.asarray(0))


def test_a_window_longer_than_its_axis_raises_even_in_a_branch_not_taken():
    def window(x, i):
        return un.cond(i > 0, lambda: x[i : i + 4], lambda: un.zeros(4))

    with pytest.raises(un.BoundsError, match="longer than its axis"):
        un.function(window)(un.ones(3), un.asarray(0))


@pytest.mark.parametrize(
    "key_at",
    [
        lambda i, j: np.s_[i:j],
        lambda i, j: np.s_[:i],
        lambda i, j: np.s_[i:],
        lambda i, j: np.s_[i:5],
        lambda i, j: np.s_[i : 2 * i],
        lambda i, j: np.s_[i // 2 : j // 2 + 1],
    ],
)
def test_a_length_that_depends_on_values_raises(key_at):
    def read(i, j):
        return un.ones(9)[key_at(i, j)]

    with pytest.raises(un.TraceError, match=r"x\[i : i \+ 4\]"):
        un.function(read)(un.asarray(1), un.asarray(3))
    with pytest.raises(un.TraceError, match=r"x\[i : i \+ 4\]"):
        un.vmap(read)(un.asarray([1, 2]), un.asarray([3, 8]))


@pytest.mark.parametrize("start", [1.0, [1], True])
def test_a_bound_must_be_an_integer_scalar(start):
    with pytest.raises(un.DTypeError, match="integer scalar"):
        un.function(lambda x, i: x[i : i + 2])(un.ones(5), un.asarray(start))


def test_a_window_beside_a_traced_mask():
    def clipped(x, i):
        x = x.copy()
        x[i : i + 2, x[0] > 1] = 0
        return x

    x = numbered((5, 3))
    assert_same(un.function(clipped)(un.asarray(x), un.asarray(2)), clipped(x, 2))


def test_a_window_at_a_placeholder():
    with un.backend("graph") as context:
        x, i = un.placeholder((9,), "float64"), un.placeholder((), "int32")
        graph = context.finalize([x, i], x[i : i + 3] + x[un.asarray(1) : un.asarray(4)])
    assert_same(graph(np.arange(9.0), np.int32(4)), np.array([5.0, 7, 9]))


def test_windows_and_indices_with_named_sizes(backend):
    def fn(x, y, i):
        x = x.copy()
        x[1:, i] = x[:-1, i + 1]
        x[::-1, i : i + 2] += 1
        return x, x[i : i + y.shape[0], -1]

    specs = un.TensorSpec(("m", "n"), "float64"), un.TensorSpec(("k",), "float64")
    graph = un.make_graph(fn, *specs, un.TensorSpec((), "int64"))
    x, y = numbered((5, 6)), np.ones(3)
    for result, expected in zip(graph(x, y, np.int64(2)), fn(x, y, 2), strict=True):
        assert_same(result, expected)
    with pytest.raises(un.BoundsError):
        graph(x, y, np.int64(3))


@pytest.mark.parametrize(
    "key_at",
    [
        lambda i: np.s_[:, :, i],
        lambda i: np.s_[1:, i],
        lambda i: np.s_[i, 1:-1],
        lambda i: np.s_[3, i],
        lambda i: np.s_[:, un.stack([i, i])],
        lambda i: np.s_[:, i : i + 2],
    ],
)
@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_small_part_is_read_and_written_straight_on_the_tensor(key_at, batch):
    def step(x, i):
        x[key_at(i)] += 1
        return x

    fn = un.vmap(step, (0, None)) if batch else step
    x = un.ones((*batch, 10, 100, 10))
    graph = un.make_graph(lambda x, i: fn(x.copy(), i), x, un.asarray(1))
    ops = [node.op for node in graph.nodes if x.shape in [spec.shape for spec in node.inputs]]
    assert [op for op in ops if op != "identity"] == ["gather", "scatter"]


@pytest.fixture
def always_direct(monkeypatch):
    """Treat small tensors as large ones are treated."""

    def goes_direct(selection, is_read):
        return bool(selection.indices and selection.source_shape)

    monkeypatch.setattr(indexing, "goes_direct", goes_direct)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_key_with_direct_indices(always_direct, kind):
    x, key = numbered(SHAPE), KINDS[kind]
    check_key(un.function, x, key, -100 * numbered(x[key].shape), as_tensors=True)


def test_any_key_with_direct_indices(always_direct):
    @for_examples(host=100, xla=0)
    def _(draw):
        x = numbered(draw(shapes()))
        key = draw(keys(x.shape))
        values = -1000 * numbered(x[key].shape)
        check_key(lambda fn: fn, x, key, values, as_tensors=draw(st.booleans()))
