import tracemalloc

import numpy as np
import pytest

import unified as un
from benchmarks.memory import xla_peak


def test_closed_over_tensors_static_arguments_and_trees(mode):
    w = un.Variable(3.0)

    @un.checkpoint
    def block(x, *, power):
        return {"y": (w * x) ** power, "label": "block"}

    with un.GradientTape() as tape:
        result = mode(lambda x: block(x, power=2))(un.asarray(2.0))
    assert (result["label"], tape.gradient(result["y"], w).item()) == ("block", 24)


def test_an_update_inside_happens_once(mode):
    calls = un.Variable(0)

    @un.checkpoint
    def counted(x):
        calls.assign_add(1)
        return x * x

    assert mode(un.grad(counted))(un.asarray(3.0)).item() == 6
    assert calls.item() == 1


@pytest.mark.parametrize("compile", [lambda fn: fn, un.function], ids=["eager", "compiled"])
def test_it_halves_the_memory(compile):
    def ten_layers(x):
        for _ in range(10):
            x = un.sin(x) * 1.1
        return x

    def peak(block):
        def loss(x):
            for _ in range(5):
                x = block(x)
            return x.sum()

        gradient, x = compile(un.grad(loss)), un.asarray(np.ones(50_000))
        expected = gradient(x).numpy()
        tracemalloc.start()
        gradient(x)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size, expected

    (plain, expected), (saving, found) = peak(ten_layers), peak(un.checkpoint(ten_layers))
    assert saving < plain / 2
    np.testing.assert_array_equal(found, expected)


def test_xla_does_not_merge_the_second_run_with_the_first():
    def five_layers(x, w):
        for _ in range(5):
            x = un.tanh(x @ w)
        return x

    def peak(block):
        def loss(w, x):
            for _ in range(5):
                x = block(x, w)
            return x.sum()

        with un.backend("jax"):
            return xla_peak(lambda: un.function(un.grad(loss))(np.eye(8), np.ones((4096, 8))))

    assert peak(un.checkpoint(five_layers)) < peak(five_layers) / 2


def test_python_numbers_come_back_as_they_are(mode):
    block = un.checkpoint(lambda x: (x * x, 0.5, len(x)))

    def loss(x):
        y, scale, size = block(x)
        return un.reshape(y * scale, (size, 1)).sum()

    assert mode(un.grad(loss))(un.ones(2, un.float32)).tolist() == [1, 1]
