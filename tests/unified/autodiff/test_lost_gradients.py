"""Nothing of a gradient is lost to a generator, a thread, a task or half precision."""

import asyncio
import copy
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import unified as un
from tests.interrupts import after_each_interrupt
from unified._interface.stack import active_stack, running_transforms

BLOCKS = {
    "backend": lambda: un.backend("graph"),
    "device": lambda: un.device("cpu"),
    "check_numerics": un.check_numerics,
    "tape": un.GradientTape,
}


def by_tape(fn):
    def gradient(x):
        with un.GradientTape() as tape:
            tape.watch(x)
            y = fn(x)
        return tape.gradient(y, x)

    return gradient


DERIVATIVES = {
    "tape": by_tape,
    "grad": un.grad,
    "jvp": lambda fn: lambda x: un.jvp(fn, (x,), (1.0,))[1],
    "jacobian": lambda fn: lambda x: un.jacobian(lambda x: un.stack([fn(x), x]))(x)[0],
    "compiled": lambda fn: un.function(un.grad(fn)),
}


@pytest.mark.parametrize("derivative", DERIVATIVES.values(), ids=DERIVATIVES)
@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_a_generator_may_end_its_block_anywhere(block, derivative):
    def batches():
        with block():
            yield from (1.0, 2.0, 3.0)

    loader = batches()
    next(loader)
    assert derivative(lambda x: sum(loader) * x * x)(un.asarray(2.0)).item() == 20
    assert (un.ones(1).backend, un.log(un.zeros(())).item()) == ("numpy", -math.inf)


def test_a_block_that_a_generator_leaves_open_ends_with_the_one_around_it():
    def batches():
        with un.backend("jax"):
            yield

    loader = batches()
    with un.backend("graph"):
        next(loader)
    assert un.current_backend().name == "numpy"
    with un.backend("graph"):
        loader.close()
        assert un.current_backend().name == "graph"


@pytest.mark.parametrize("name", ["grad", "jvp", "jacobian"])
@pytest.mark.parametrize("wrap", [lambda fn: fn, un.function, un.backend("graph")])
def test_work_on_another_thread_counts(wrap, name):
    square = wrap(lambda x: un.mean(un.stack([x, x])) * x)
    for _ in range(3):
        square(un.asarray(1.0))
    with ThreadPoolExecutor(1) as pool:
        found = DERIVATIVES[name](lambda x: pool.submit(square, x).result() + x)(un.asarray(3.0))
    assert found.item() == 7


@pytest.mark.parametrize("work", [un.grad(un.sin), math.exp], ids=["grad", "math"])
def test_what_another_thread_would_cut_raises(work):
    with ThreadPoolExecutor(1) as pool, pytest.raises(un.GradientError):
        un.grad(lambda x: pool.submit(work, x).result() + x)(3.0)


def test_threads_take_their_own_gradients_of_one_tensor():
    x, together = un.asarray(3.0), threading.Barrier(2)

    def power(x, n):
        together.wait()
        y = x**n
        together.wait()
        return y

    with ThreadPoolExecutor(2) as pool:
        assert [g.item() for g in pool.map(un.grad(power), [x, x], [2, 3])] == [6, 27]


def test_stop_recording_holds_for_one_task():
    async def pause(tape):
        with tape.stop_recording():
            await asyncio.sleep(0)

    async def square(x):
        return x * x

    async def both(x):
        with un.GradientTape() as tape:
            y = (await asyncio.gather(pause(tape), square(x)))[1]
        return tape.gradient(y, x)

    assert asyncio.run(both(un.Variable(3.0))).item() == 6


def test_a_block_decorates_a_coroutine():
    @un.check_numerics()
    async def fails():
        return un.log(un.asarray(-1.0))

    with pytest.raises(un.NumericsError):
        asyncio.run(fails())


@pytest.mark.parametrize("name", ["grad", "jvp"])
def test_ctrl_c_leaves_no_transform_running(name):
    work, before = DERIVATIVES[name](un.sin), active_stack()
    assert all(after_each_interrupt(lambda: work(1.0), lambda: active_stack() is before))
    assert not running_transforms


TRANSFORMS = {
    "grad": un.grad,
    "compiled": lambda fn: un.function(un.grad(fn)),
    "hessian": un.hessian,
    "jvp": lambda fn: lambda layer: un.jvp(fn, (layer,), (layer,)),
    "vmap": un.vmap,
    "vmap of grad": lambda fn: un.vmap(un.grad(fn)),
    "custom_gradient": lambda fn: un.custom_gradient(lambda layer: (fn(layer), lambda g: [None])),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_an_update_of_a_variable_in_an_argument_is_kept(transform, backend):
    def loss(layer):
        scale, mean = layer
        mean += 0.5 * (scale - mean)
        return un.sum(scale**2)

    layer, fn = (un.Variable([1.0, 2.0]), un.Variable([0.0, 0.0], trainable=False)), transform(loss)
    fn(layer)
    fn(layer)
    assert [x.tolist() for x in layer] == [[1, 2], [0.75, 1.5]]


@pytest.mark.parametrize("wrap", [lambda fn: fn, un.function], ids=["eager", "compiled"])
def test_gradients_pass_through_updates_and_copies_of_a_variable_argument(wrap, backend):
    def first_of_unit(w):
        w /= un.linalg.vector_norm(copy.deepcopy(w))
        return copy.copy(w)[0]

    w = un.Variable([3.0, 4.0])
    assert un.grad(wrap(first_of_unit))(w).tolist() == pytest.approx([16 / 125, -12 / 125])
    assert w.tolist() == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize("is_tied", [True, False])
def test_updates_of_a_variable_under_two_names_add_up_with_a_warning(is_tied):
    count = un.Variable(100.0, trainable=False)

    def loss(tree):
        tree[0].assign_add(1)
        (tree[1] if is_tied else count).assign_add(10)
        return tree[0] * 1

    with pytest.warns(un.MeaningWarning, match="sum of the two"):
        un.grad(loss)([count, count])
    assert count.item() == 111


@pytest.mark.parametrize("wrap", [lambda fn: fn, un.function], ids=["eager", "compiled"])
def test_a_custom_gradient_may_update_its_variable_in_either_pass(wrap, backend):
    @un.custom_gradient
    def binarised(w, peak):
        w[...] = un.clip(w, -1, 1)

        def backward(g):
            peak.assign(un.max(g))
            return [g, None]

        return un.sign(w), backward

    w, peak = un.Variable([0.5, -2.0]), un.Variable(0.0, trainable=False)
    gradient = wrap(un.grad(lambda w: 7 * un.sum(binarised(w, peak)) + un.sum(w)))(w)
    assert (gradient.tolist(), w.tolist(), peak.item()) == ([8, 8], [0.5, -1], 7)


def test_a_variable_argument_that_is_returned_is_a_plain_tensor():
    _, aux = un.grad(lambda tree: (tree["w"] ** 2, tree), has_aux=True)({"w": un.Variable(3.0)})
    assert (type(aux["w"]), aux["w"].item()) == (un.Tensor, 3)


def in_python(w, xs):
    return un.stack([w[0] * x for x in xs])


def in_a_scan(w, xs):
    return un.scan(lambda _, x: (None, w[0] * x), None, xs)[1]


def in_a_while_loop(w, xs):
    def step(state):
        return state[0] + 1, state[1] + un.astype(w[0] * xs[state[0]], un.float32)

    return un.while_loop(lambda state: state[0] < len(xs), step, (0, un.zeros((), un.float32)))[1]


@pytest.mark.parametrize("wrap", [lambda fn: fn, un.function], ids=["eager", "compiled"])
@pytest.mark.parametrize("loop", [in_python, in_a_scan, in_a_while_loop])
def test_half_precision_gradients_add_up_in_float32(loop, wrap):
    def total(w, xs):
        return un.sum(un.astype(loop(w, xs), un.float32))

    found = wrap(un.grad(total))(np.ones(2, un.bfloat16), np.ones(320, un.bfloat16))
    assert (found.dtype, found.tolist()) == (un.bfloat16, [320, 0])  # in bfloat16, 256 + 1 is 256
