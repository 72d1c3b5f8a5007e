"""An op that has only a NumPy kernel runs on the host, also from inside an executable."""

import numpy as np
import pytest

import unified as un


@pytest.fixture
def reverse():
    return un.define_op("host_reverse", {"numpy": np.flip}, replace=True)


@pytest.fixture
def positive():
    def kernel(x):
        if (x < 0).any():
            raise ArithmeticError(f"{x.min()} is negative")
        return x

    return un.define_op("host_positive", {"numpy": kernel}, replace=True)


def test_large_float64_data_keeps_all_its_bits(mode, reverse):
    array = 1 + np.arange(1 << 19) * 2.0**-50
    fn = mode(lambda x: reverse(x * 2) * 2)
    for _ in range(3):
        np.testing.assert_array_equal(fn(un.asarray(array)).numpy(), array[::-1] * 4, strict=True)


@pytest.mark.parametrize(
    "array",
    [
        np.array(0.1),
        np.zeros((0, 2)),
        np.array([[True, False], [False, False]]),
        np.array([-1, 2], np.int8),
        np.array([2**64 - 1, 1], np.uint64),
        np.array([0.1, np.inf], np.float16),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_every_kind_of_array_crosses_unchanged(backend, reverse, array):
    np.testing.assert_array_equal(un.function(reverse)(array).numpy(), np.flip(array), strict=True)


@pytest.mark.parametrize("size", [2, 1 << 18])
def test_an_exception_reaches_the_caller_and_the_next_call_works(mode, positive, size):
    total = un.Variable(0.0)
    add = mode(lambda x: total.assign_add(positive(x).sum()))
    for value in (-1.0, -2.0):
        with pytest.raises(un.BackendError, match=f"host_positive.*{value} is negative") as caught:
            add(un.full(size, value))
        assert isinstance(caught.value.__cause__, ArithmeticError)
    add(un.ones(size))
    assert total.item() == size


def test_of_several_failures_the_first_is_raised(mode, positive):
    with pytest.raises(un.BackendError, match=r"-1\.0 is negative"):
        mode(lambda x: positive(positive(x) - 5))(un.asarray(-1.0))


def test_a_kernel_that_returns_the_wrong_shape_is_named(mode):
    shorten = un.define_op("host_shorten", {"numpy": lambda x: x[1:]}, replace=True)
    with pytest.raises(un.BackendError, match=r"host_shorten.*float64\[3\].*float64\[2\]"):
        mode(shorten)(un.ones(3))
