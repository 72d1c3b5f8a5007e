"""Reading and writing with NumPy's keys."""

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import unified as un
from tests.unified.ops.keys import KINDS, SHAPE, keys, with_tensors, written
from tests.unified.ops.support import assert_same, for_examples, numbered, shapes, tensors


def check_key(mode, x, key, values, *, as_tensors):
    used = with_tensors(key) if as_tensors else key

    def read_write_and_add(x, values):
        changed = x.copy()
        changed[used] = values
        return x[used], changed, un.scatter_add(x, used, values)

    source, new = tensors(x, values)
    read, changed, added = mode(read_write_and_add)(source, new)
    sums = x.copy()
    np.add.at(sums, key, np.broadcast_to(values, x[key].shape).copy())
    assert_same(read, x[key])
    assert_same(changed, written(x, key, values))
    assert_same(added, sums)
    assert_same(source, x)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_key(mode, kind):
    x, key = numbered(SHAPE), KINDS[kind]
    check_key(mode, x, key, -100 * numbered(x[key].shape), as_tensors=True)


def test_any_key_with_values_that_broadcast(mode):
    @for_examples(host=60, xla=5)
    def _(draw):
        x = numbered(draw(shapes()))
        key = draw(keys(x.shape))
        full = x[key].shape
        kept = full[draw(st.integers(0, len(full))) :]
        values = -1000 * numbered([draw(st.sampled_from([n, n, 1])) for n in kept])
        check_key(mode, x, key, values, as_tensors=draw(st.booleans()))


@pytest.mark.parametrize(
    "key", [[1, 0], [], range(2), [True, False], ([0, 1], (2, 0)), np.uint8(1), ()], ids=repr
)
def test_lists_ranges_and_numpy_integers_are_keys(mode, key):
    x = numbered((2, 3))
    assert_same(mode(lambda x: x[key])(un.asarray(x)), x[key])


def test_a_mask_tensor_reads_and_writes(backend):
    expected = numbered((2, 3))
    x = un.asarray(expected)
    assert_same(x[x > 2], expected[expected > 2])
    assert_same(x[x > 9], np.zeros(0))
    for array in (x, expected):
        array[array > 4] = [-1, -2]
        array[:, array[0] != 2] *= 10
    assert_same(x, expected)


@pytest.mark.parametrize("mask_shape", [(), (2,), (2, 3)])
def test_a_scalar_is_written_under_a_mask_tensor(mode, mask_shape):
    def clear(x, mask):
        x[mask] = -1

    expected, mask = numbered((2, 3), "int32"), numbered(mask_shape) % 2 == 1
    x = un.asarray(expected)
    mode(clear)(x, un.asarray(mask))
    clear(expected, mask)
    assert_same(x, expected)


def test_a_mask_tensor_cannot_decide_a_shape_while_tracing(backend):
    with pytest.raises(un.TraceError, match="getitem"):
        un.function(lambda x: x[x > 0])(un.ones(3))


def test_updates_that_overlap_their_source(mode):
    def shuffle(x):
        x[1:] = x[:-1]
        x[::-1] += x
        x[[0, 0, 3]] += 1
        x[[1, 2]] = x[[2, 1]]
        return x

    assert_same(mode(shuffle)(un.asarray(numbered(5))), shuffle(numbered(5)))


@pytest.mark.parametrize(
    "value", [2.9, -2.9, True, np.array([[1.5, -7.5]]), np.array([2**40 + 1, 5])]
)
def test_written_values_take_the_dtype_of_the_target(mode, value):
    def write(x):
        x[1:] = value
        return x

    assert_same(mode(write)(un.zeros(3, un.int32)), write(np.zeros(3, "int32")))


def test_narrow_indices_reach_both_ends_of_a_long_axis(mode):
    x, index = numbered(300), np.array([-128, -1, 127], "int8")
    assert_same(mode(lambda x, index: x[index])(*tensors(x, index)), x[index])


def test_take(mode):
    @for_examples(xla=5)
    def _(draw):
        x = numbered(draw(shapes(min_dims=1, min_side=1)))
        axis = draw(st.none() | st.integers(-x.ndim, x.ndim - 1))
        size = x.size if axis is None else x.shape[axis]
        index = draw(hnp.arrays("int32", shapes(), elements=st.integers(-size, size - 1)))
        actual = mode(lambda x, index: un.take(x, index, axis=axis))(*tensors(x, index))
        assert_same(actual, np.take(x, index, axis))


def test_take_along_axis(mode):
    @for_examples(xla=5)
    def _(draw):
        x = numbered(draw(shapes(min_dims=1, min_side=1)))
        axis = draw(st.integers(-x.ndim, x.ndim - 1))
        shape = [draw(st.sampled_from([2 if n == 1 else n, 1])) for n in x.shape]
        shape[axis], size = draw(st.sampled_from([3, 1, 0])), x.shape[axis]
        index = draw(hnp.arrays("int64", tuple(shape), elements=st.integers(-size, size - 1)))
        actual = mode(lambda x, index: un.take_along_axis(x, index, axis=axis))(*tensors(x, index))
        assert_same(actual, np.take_along_axis(x, index, axis))
