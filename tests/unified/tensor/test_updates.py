"""A tensor is a box: an update in place points it at a new value, and nothing else changes."""

import operator

import numpy as np
import pytest

import unified as un

M = [[1.0, 2.0], [3.0, 4.0]]


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"]
)
def test_an_augmented_assignment_changes_the_box_and_not_the_handle(mode, name):
    update = getattr(operator, f"i{name}")
    before = np.array(M, np.int64 if name in ("and", "or", "xor") else np.float64)
    other = np.array([[2, 1], [1, 2]], before.dtype)
    x = un.asarray(before)
    handle = x.handle
    assert mode(lambda x, y: update(x, y))(x, un.asarray(other)) is x
    assert x.tolist() == update(before.copy(), other).tolist()
    assert handle.numpy().tolist() == before.tolist()


@pytest.mark.parametrize(
    "key",
    [0, (1, 0), (slice(None), -1), slice(None, None, -1), ([0, 1], [1, 0]), Ellipsis],
    ids=repr,
)
def test_item_assignment_is_numpys(mode, key):
    def update(x):
        x[key] = x[key] * 10
        x[key] += 1

    x, expected = un.asarray(M), np.array(M)
    mode(update)(x)
    update(expected)
    assert x.tolist() == expected.tolist()


def test_a_scalar_can_be_assigned_through_a_mask(mode):
    def clear(x):
        x[x > 2] = 0

    x = un.asarray(M)
    mode(clear)(x)
    assert x.tolist() == [[1, 2], [0, 0]]


def test_an_update_keeps_the_dtype(mode):
    def update(x):
        x += np.array([0.5, 0.5])
        x[0] = np.float64(7)

    x = un.asarray([1, 2], un.float32)
    mode(update)(x)
    assert (x.dtype, x.tolist()) == (np.float32, [7, 2.5])


@pytest.mark.parametrize(
    ("update", "error"),
    [
        (lambda x: operator.iadd(x, un.ones((2, 2), un.int64)), un.ShapeError),
        (lambda x: operator.iadd(x, 0.5), un.DTypeError),
        (lambda x: operator.itruediv(x, 2), un.DTypeError),
        (lambda x: operator.setitem(x, 0, [1, 2, 3]), un.ShapeError),
        (lambda x: operator.setitem(x, 2, 0), un.BoundsError),
        (lambda x: operator.setitem(x, 0, 2**70), un.DomainError),
    ],
)
def test_a_refused_update_changes_nothing(mode, update, error):
    x = un.asarray([1, 2])
    with pytest.raises(error):
        mode(update)(x)
    assert (x + 0).tolist() == [1, 2]


def test_values_taken_earlier_do_not_see_an_update(mode):
    def take_then_update(x):
        taken = [x[0], x[...], x.T, x.reshape(4), x.copy(), +x, x.astype(x.dtype)]
        x *= 0
        return taken

    taken = mode(take_then_update)(un.asarray(M))
    assert [t.tolist() for t in taken] == [M[0], M, [[1, 3], [2, 4]], [1, 2, 3, 4], M, M, M]


@pytest.mark.parametrize(
    "derive",
    [
        lambda x: x[0],
        lambda x: x[:],
        lambda x: x.reshape(2, 2),
        lambda x: un.broadcast_to(x, (2, 2)),
        lambda x: un.permute_dims(x, (0, 1)),
        lambda x: un.concat([x]),
        lambda x: un.squeeze(x, axis=()),
        lambda x: un.sum(x, axis=()),
        lambda x: un.clip(x, None, None),
        lambda x: un.asarray(x, copy=True),
        un.stop_gradient,
        un.conj,
        un.positive,
    ],
)
def test_updating_a_derived_value_leaves_its_source_alone(mode, derive):
    def update(x):
        derived = derive(x)
        derived += 1
        return derived

    x = un.asarray(M)
    assert mode(update)(x).numpy().flat[0] == 2
    assert x.tolist() == M


def test_assignment_into_a_slice_says_what_to_write_instead(mode):
    def chained(x):
        x[0][1] = 9

    with pytest.raises(un.DTypeError, match=r"x\[i, j\] = v.*\.copy\(\)"):
        mode(chained)(un.asarray(M))


def test_a_slice_stays_one_across_a_call(mode):
    assign = mode(lambda row: operator.setitem(row, 1, 9))
    x = un.asarray(M)
    row = x[0].copy()
    assign(row)
    assert (row.tolist(), x.tolist()) == ([1, 9], M)
    with pytest.raises(un.DTypeError, match="slice"):
        assign(x[0])
    with pytest.raises(un.DTypeError, match="slice"):
        mode(lambda x: x[0])(x)[1] = 9


def test_updates_are_differentiable(mode):
    def loss(x):
        y = x * x
        y[0] = 5 * x[1]
        y *= x
        return y.sum()  # 5 a b + b**3

    assert mode(un.grad(loss))(un.asarray([2.0, 3.0])).tolist() == [15, 37]


def test_an_update_cannot_corrupt_a_recorded_value(mode):
    def loss(x):
        factor = un.asarray([3.0, 4.0])
        product = x * factor
        factor[0] = 100
        factor += 100
        return product.sum()

    assert mode(un.grad(loss))(un.ones(2)).tolist() == [3, 4]


def test_a_gradient_is_taken_at_the_value_first_watched(mode):
    cube = mode(lambda x: operator.imul(x, x * x))
    x = un.asarray(2.0)
    with un.GradientTape() as tape:
        tape.watch(x)
        cube(x)
        tape.watch(x)
        y = 2 * x
    assert (x.item(), tape.gradient(y, x).item()) == (8, 24)
