"""Memory is shared with NumPy only on request."""

import operator

import numpy as np
import pytest

import unified as un

SIZE = 4096


def aligned_ones():
    """XLA takes an array's memory as it is when that starts on a 64-byte boundary."""
    spare = np.ones(SIZE + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][:SIZE]


def assigned(array):
    x = un.zeros(SIZE)
    x[...] = array
    return x


WAYS_IN = {
    "asarray": un.asarray,
    "Variable": un.Variable,
    "assign": lambda a: un.Variable(un.zeros(SIZE)).assign(a),
    "setitem": assigned,
    "operand": lambda a: un.zeros(SIZE) + a,
    "reshape": lambda a: un.reshape(a, (2, -1)),
    "broadcast_to": lambda a: un.broadcast_to(a, (1, SIZE)),
    "astype": lambda a: un.astype(a, un.float64, copy=False),
    "stop_gradient": un.stop_gradient,
    "handle": lambda a: un.Tensor(un.current_backend().handle(a)),
    "from_native": lambda a: un.Tensor(un.current_backend().from_native(a)),
    "from_dlpack with copy": lambda a: un.from_dlpack(a, copy=True),
    "compiled argument": lambda a: un.function(lambda x: x)(a),
    "compiled view": lambda a: un.function(lambda x: x.reshape(2, -1))(a),
    "compiled constant": lambda a: un.function(lambda: un.asarray(a))(),
}


@pytest.mark.parametrize("way_in", WAYS_IN.values(), ids=WAYS_IN)
def test_writing_to_an_array_after_passing_it_in_changes_no_tensor(backend, way_in):
    array = aligned_ones()
    tensor = way_in(array)
    array[:] = 7
    assert (tensor.numpy() == 1).all()


def test_writing_to_an_operand_or_an_index_changes_no_gradient(mode):
    factor, index = np.array([3.0, 4.0]), np.array([0, 0])
    x = un.asarray([1.0, 1.0])
    with un.GradientTape() as tape:
        tape.watch(x)
        y = mode(lambda x, factor, index: (x[index] * factor).sum())(x, factor, index)
    factor[:], index[:] = 0, 1
    assert tape.gradient(y, x).tolist() == [7, 0]


def test_the_values_of_a_tensor_are_read_only(mode):
    y = mode(lambda x: x + 1)(un.zeros(2))
    with pytest.raises(ValueError, match="read-only"):
        y.numpy()[0] = 5


@pytest.mark.parametrize("export", [np.array, np.asarray, np.from_dlpack])
def test_an_export_is_a_copy(backend, export):
    x = un.asarray([1.0, 2.0])
    array = export(x)
    assert array.tolist() == [1, 2]
    assert not np.shares_memory(array, x.numpy())


def test_an_array_that_was_read_does_not_see_later_updates(mode):
    x = un.asarray([1.0, 2.0]) + 0
    seen = x.numpy()
    mode(lambda x: operator.iadd(x, 1))(x)
    assert (x.tolist(), seen.tolist()) == ([2, 3], [1, 2])


@pytest.mark.parametrize("share", [un.from_dlpack, lambda a: un.asarray(a, copy=False)])
def test_memory_is_shared_on_request_and_still_never_written(mode, share):
    array = aligned_ones()
    x = share(array)
    assert np.shares_memory(x.numpy(), array)
    mode(lambda x: operator.iadd(x, 1))(x)
    assert (x.numpy() == 2).all()
    assert (array == 1).all()


def test_an_export_shares_memory_on_request(backend):
    x = un.asarray([1.0, 2.0])
    assert np.shares_memory(np.from_dlpack(x, copy=False), x.numpy())


def test_numpy_cannot_write_into_a_tensors_buffer(backend):
    x = un.asarray([1.0, 2.0])
    with pytest.raises(un.DTypeError, match="cannot write"):
        np.spacing(x, out=x)
    with pytest.raises(un.DTypeError, match="cannot write"):
        np.maximum.at(x, [0], 5)
    with pytest.raises(ValueError, match="read-only"):
        np.place(x, [True, False], 0)
    assert x.tolist() == [1, 2]
    before = x.numpy()
    np.add(x, 1, out=x)  # this one is ours, and points the tensor at a new value
    assert (before.tolist(), x.tolist()) == ([1, 2], [2, 3])
