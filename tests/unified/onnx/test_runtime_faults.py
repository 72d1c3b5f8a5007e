"""Where ONNX Runtime's kernels or its optimiser, left to themselves, would give another answer."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import unified as un
from tests.unified.onnx.runtime import Exported, assert_close, exported, spec

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("factor", [np.inf, 1e200, 0.1])
def test_a_factor_stays_outside_a_matrix_product(factor):
    x = np.array([[1.0, 0.0], [2.0, 3.0]])
    model = exported(lambda x: -((x + 1) @ x * factor), spec(2, 2))
    assert_array_equal(model(x)[0], -((x + 1) @ x * factor))


def test_a_factor_stays_outside_a_convolution():
    weight = np.array([[[2, -1]]], np.float32)
    model = exported(lambda x: un.nn.conv(x, weight) * np.inf, spec(1, 1, 2, dtype="float32"))
    assert model([[[1, 1]]]) == [np.inf]


def test_a_reciprocal_overflows_before_it_is_multiplied():
    assert exported(lambda x, y: -(1 / x * y), spec(), spec())(1e-310, 1e-10) == [-np.inf]


def test_a_loop_reads_a_value_that_was_converted_and_back():
    def run(x):
        return un.scan(lambda state, row: (row, state), x[0], x + 0)[0]

    assert exported(run, spec(3, dtype="int8"))([1, 2, 3]) == [3]


def test_float64_is_rounded_to_float16_once():
    x = np.array([1 + 2**-11 + 2**-40, 65519.999999, 2**-25 + 2**-60, -1e-30])
    (y,) = exported(lambda x: x.astype(un.float16), spec(4))(x)
    assert y.tobytes() == x.astype(np.float16).tobytes()


def test_bfloat16_is_rounded_after_each_op():
    model = exported(lambda x: (x.astype(un.bfloat16) + 256 - 256).astype(un.float64), spec(2))
    assert model([1, 3])[0].tolist() == [0, 4]


def test_sines_and_cosines_next_to_their_zeros():
    x = np.array([1, 2, 3, 29, 1000, 1001, 40_000_000, 40_000_001]) * (np.pi / 2)
    model = exported(lambda x: [un.sin(x), un.cos(x), un.tan(x)], spec("n"))
    assert_allclose(model(x), [np.sin(x), np.cos(x), np.tan(x)], rtol=1e-15)


def test_a_long_transform_of_a_named_length():
    model = exported(lambda x: un.fft.rfft(x), spec("n"))
    for x in (RNG.normal(size=n) for n in (1, 64, 4100)):
        assert_close(model(x), [np.fft.rfft(x)], 1e-14)


def test_long_axes_with_ties():
    def run(x, index, values):
        written = un.zeros(5)
        written[index] = values
        return un.argsort(x), un.argmax(x[x.shape[0] // 2 :]), written

    x, index = RNG.choice([0.0, -0.0, 1, np.inf, np.nan], 20_000), RNG.integers(0, 5, 20_000)
    values = np.arange(20_000.0)
    model = exported(run, spec("n"), spec("n", dtype="int64"), spec("n"))
    last = [values[index == place][-1] for place in range(5)]
    assert_close(model(x, index, values), [x.argsort(kind="stable"), x[10_000:].argmax(), last], 0)


def test_a_composition_may_reduce_an_axis_that_turns_out_empty():
    assert exported(un.nn.logsumexp, spec("n"))([]) == [-np.inf]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_windows_over_a_named_size(dtype):
    weight = RNG.normal(size=(2, 1, 3)).astype(dtype)

    def layer(x):
        return un.nn.max_pool(un.nn.conv(x, weight, stride=2), 2)

    model = Exported(un.make_graph(layer, spec(1, 1, "n", dtype=dtype)).gradients())
    for size in (5, 12):
        x = torch.tensor(RNG.normal(size=(1, 1, size)).astype(dtype), requires_grad=True)
        y = torch.max_pool1d(torch.conv1d(x, torch.tensor(weight), stride=2), 2)
        expected = [y.detach().numpy(), torch.autograd.grad(y.sum(), x)[0].numpy()]
        assert_close(model(x.detach().numpy()), expected, 16 * np.finfo(dtype).eps)


def test_the_random_stream_is_the_same():
    def draw(key):
        return un.random.integers(key, 0, 1000, (5,)), un.random.uniform(key, (5,))

    key = un.random.key(3)
    assert_close(exported(draw, key)(key.numpy()), [x.numpy() for x in draw(key)], 0)


def test_the_sign_of_nan_is_not_read():
    assert exported(un.signbit, spec(2))([-np.nan, -0.0])[0].tolist() == [False, True]
