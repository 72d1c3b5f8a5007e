"""Running out of memory raises `MemoryError`, and changes no tensor."""

import jax
import numpy as np
import pytest

import unified as un
from unified.backends.jax import memory
from unified.backends.jax.handles import MIN_DONATED_BYTES

PETABYTE = 1 << 47  # of float64, which is more than a process can address
DONATED = MIN_DONATED_BYTES // 8


def running_total(x):
    return un.cumulative_sum(un.broadcast_to(x, (PETABYTE,)))[-2]


@pytest.mark.parametrize("shape", [(PETABYTE,), (1 << 41, 1 << 41)], ids=["huge", "uncountable"])
def test_a_result_that_cannot_fit_is_refused_at_the_call(mode, shape):
    with pytest.raises(MemoryError, match="bytes"):
        mode(lambda x: un.broadcast_to(x, shape) * 2)(un.asarray(3.0))


@pytest.mark.parametrize("size", [3, DONATED])
def test_a_failed_step_leaves_all_its_variables(backend, size):
    weights, count = un.Variable(un.full(size, 2.0)), un.Variable(0)

    @un.function
    def step(rate):
        count.assign_add(1)
        weights.assign_sub(running_total(rate))

    for rate in (0.1, 0.2, 0.3):
        with pytest.raises(MemoryError):
            step(rate)
    assert (un.sum(weights).item(), count.item()) == (2 * size, 0)


@pytest.mark.parametrize(
    "update", [lambda x: x.__setitem__(1, 5.0), lambda x: x.__iadd__(1)], ids=["item", "whole"]
)
def test_a_failed_eager_update_leaves_the_tensor(backend, monkeypatch, update):
    x = un.zeros(memory.MIN_CHECKED_BYTES // 8) + 1
    with monkeypatch.context() as patch:
        patch.setattr(memory, "_has_room", lambda device, size: False)
        with pytest.raises(MemoryError):
            update(x)
    assert un.sum(x).item() == x.size


@pytest.mark.parametrize("answers", [[True], [False, True]], ids=["ample", "tight"])
def test_a_step_that_fits_is_donated_and_waited_for_only_if_tight(backend, monkeypatch, answers):
    weights = un.Variable(un.zeros(DONATED))
    step = un.function(lambda: weights.assign_add(1))
    step()
    address, waits, left = weights.handle.native.unsafe_buffer_pointer(), [], iter(answers)
    monkeypatch.setattr(memory, "_has_room", lambda device, size: next(left))
    monkeypatch.setattr(jax, "block_until_ready", lambda x: waits.append(1) or x)
    step()
    assert len(waits) == len(answers) - 1
    assert weights.handle.native.unsafe_buffer_pointer() == address
    assert np.all(weights.numpy() == 2)


def test_a_failure_that_was_not_foreseen_is_a_memory_error_too(backend, monkeypatch):
    monkeypatch.setattr(memory, "_has_room", lambda device, size: True)
    monkeypatch.setattr(memory, "_promised", 0)
    pending = un.function(running_total)(1.0)
    for wait in (pending.numpy, backend.synchronize):
        with pytest.raises(MemoryError, match="ran out of memory"):
            wait()
    pending.handle.native.delete()  # or a later test could wait for it too


def test_an_accelerator_is_asked_how_much_it_has_left():
    class Card:
        platform = "gpu"

        def memory_stats(self):
            return {"bytes_limit": 1000, "bytes_in_use": 600}

    assert [memory.within_memory(Card(), size, int, "7") for size in (100, 400)] == [7, 7]
    with pytest.raises(MemoryError, match="needs 401 bytes"):
        memory.within_memory(Card(), 401, int, "7")
