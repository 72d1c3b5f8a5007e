"""Contexts, operations and handles, used directly."""

import numpy as np
import pytest

import unified as un

M = np.array([[1.0, 2.0], [3.0, 4.0]])


@pytest.fixture(params=["bare", "tape", "wrapper"])
def context(request, backend):
    """Each backend, alone and under wrappers that must change no result."""
    if request.param == "tape":
        return un.TapeContext(un.GradientTape(), backend)
    return un.WrapperContext(backend) if request.param == "wrapper" else backend


def test_an_operation_runs_again_and_remembers_nothing(context):
    add = context.operation("add")
    two, matrix = context.handle(np.array(2.0)), context.handle(M)
    first, second = add.execute(two, two), add.execute(matrix, two)
    assert (add.name, type(first), len(first)) == ("add", tuple, 1)
    assert second[0].numpy().tolist() == [[3, 4], [5, 6]]
    assert (first[0].numpy(), two.numpy()) == (4, 2)


def test_an_operation_takes_other_attributes_each_time(context):
    total, matrix = context.operation("sum"), context.handle(M)
    assert total.execute(matrix, axis=(0,), keepdims=False)[0].numpy().tolist() == [4, 6]
    assert total.execute(matrix, axis=(1,), keepdims=True)[0].numpy().tolist() == [[3], [7]]


def test_the_members_of_a_result(context, backend):
    matrix = context.handle(M)
    (product,) = context.operation("matmul").execute(matrix, matrix)
    assert isinstance(product, un.TensorHandle)
    assert (product.shape, product.dtype, product.context) == ((2, 2), un.float64, backend)
    assert product.device in context.devices()
    context.synchronize()
    for array in (product.numpy(), product.native, context.from_native(product.native).numpy()):
        assert array.tolist() == [[7, 10], [15, 22]]


def test_a_handle_does_not_share_the_array_it_came_from(context):
    array = M.copy()
    handles = [context.handle(array), context.from_native(array)]
    array[:] = 0
    assert [handle.numpy().tolist() for handle in handles] == [M.tolist()] * 2


def test_an_unknown_op(context):
    with pytest.raises(un.UnsupportedOpError, match=r"mutliply.*multiply"):
        context.operation("mutliply")


def test_a_failed_operation_can_run_again(context):
    add, matrix = context.operation("add"), context.handle(M)
    with pytest.raises(un.ShapeError, match="add"):
        add.execute(matrix, context.handle(np.ones(3)))
    assert add.execute(matrix, matrix)[0].numpy().tolist() == [[2, 4], [6, 8]]


@pytest.mark.parametrize("explicit", [False, True], ids=["active-parent", "explicit-parent"])
def test_a_tape_context_records_without_being_entered(backend, explicit):
    x, tape = un.asarray(0.5), un.GradientTape()
    tape.watch(x)
    context = un.TapeContext(tape, backend if explicit else None)
    with pytest.raises(un.ShapeError):
        context.operation("matmul").execute(x.handle, x.handle)
    (y,) = context.operation("exp").execute(x.handle)
    (z,) = context.operation("clip").execute(y, x.handle, un.asarray(9.0).handle)
    assert context.parent is backend
    assert z.numpy() == pytest.approx(np.exp(0.5), rel=1e-15)
    assert tape.gradient(un.Tensor(z), x).item() == pytest.approx(np.exp(0.5), rel=1e-15)


def test_a_second_context_for_a_recording_tape_does_not_count_twice(mode):
    x = un.asarray(3.0)
    with un.GradientTape() as tape, un.TapeContext(tape):
        tape.watch(x)
        y = mode(lambda a: a * un.sqrt(a * a))(x)
    assert tape.gradient(y, x).item() == 6


def test_an_operation_runs_on_its_own_context_whichever_is_active(context, backend):
    two = context.handle(np.array(2.0))
    with un.backend("graph" if backend.name == "numpy" else "numpy"):
        (four,) = context.operation("add").execute(two, two)
    assert (four.context, four.numpy()) == (backend, 4)


def test_a_device_is_a_value():
    assert {un.Device("cpu", 0), un.Device("cpu", 0)} == {un.Device("cpu", 0)}
    assert un.Device("cpu", 0) != un.Device("cpu", 1)
