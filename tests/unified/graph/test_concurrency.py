"""Contexts and traces are per thread and per asyncio task; compiled functions are shared."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import unified as un

NAMES = ["numpy", "graph", "jax"]
PATIENCE = 60  # seconds; only a deadlock waits this long


def test_threads_on_different_backends_share_one_compiled_function():
    weight = un.asarray([0.1, 0.2])
    loss = un.function(lambda x: (x * x * weight).sum())
    names = NAMES * 2
    together = threading.Barrier(len(names), timeout=PATIENCE)

    def work(number):
        with un.backend(names[number]):
            together.wait()
            for step in range(30):
                value = 2.0 ** (number + step)
                gradient = un.grad(loss)(un.full(2, value))
                assert gradient.backend == names[number]
                assert gradient.tolist() == [0.2 * value, 0.4 * value]

    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(work, range(len(names))))
    assert loss.trace_count == 1


def test_a_trace_in_one_thread_is_invisible_in_another(backend):
    v = un.Variable(1.0)

    def look():
        return v.item(), (v + 1).item(), un.current_backend().name

    @un.function
    def bump():
        v.assign_add(10)
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(look).result(PATIENCE)

    assert bump() == (1, 2, "numpy")
    assert v.item() == 11


def test_threads_can_read_the_same_waiting_values():
    with un.backend("graph"):
        values = [un.zeros(1000)]
        for _ in range(40):
            values.append(values[-1] + 1)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda x: x.numpy()[0], values[::-1])) == list(range(40, -1, -1))


@pytest.mark.parametrize("compiled", [False, True])
def test_interleaved_tasks_keep_their_own_backends_and_tapes(compiled):
    multiply = un.function(un.multiply) if compiled else un.multiply

    async def work(name, value):
        with un.backend(name), un.GradientTape() as tape:
            x = un.asarray(value)
            tape.watch(x)
            await asyncio.sleep(0)
            y = multiply(x, x)
            await asyncio.sleep(0)
        return y.backend, tape.gradient(y, x).item()

    async def main():
        return await asyncio.gather(*map(work, NAMES, [0.1, 0.2, 0.3]))

    assert asyncio.run(main()) == [("numpy", 0.2), ("graph", 0.4), ("jax", 0.6)]


def test_a_task_that_outlives_a_tape_is_not_recorded(backend):
    v = un.Variable(3.0)

    async def square():
        return v * v

    async def main():
        with un.GradientTape() as tape:
            task = asyncio.create_task(square())
        return tape.gradient(await task, v, unconnected="none")

    assert asyncio.run(main()) is None


def test_a_cancelled_task_leaves_its_backend():
    seen = []

    async def wait():
        try:
            with un.backend("graph"):
                await asyncio.Event().wait()
        finally:
            seen.append(un.current_backend().name)

    async def main():
        task = asyncio.create_task(wait())
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(main())
    assert seen == ["numpy"]
