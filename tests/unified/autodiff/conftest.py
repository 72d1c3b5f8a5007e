import gc
import itertools

import numpy as np
import pytest

import unified as un

_numbers = itertools.count()


def _assert_close(actual, expected):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        _assert_close(list(actual.values()), [expected[key] for key in actual])
    elif isinstance(actual, list | tuple):
        for part, expected_part in zip(actual, expected, strict=True):
            _assert_close(part, expected_part)
    elif expected is None:
        assert actual is None
    else:
        assert isinstance(actual, un.Tensor)
        assert actual.shape == np.shape(expected)
        np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-12, atol=0)


@pytest.fixture
def assert_close():
    """Compare a tree of tensors and Nones with numbers: shapes exactly, values to rounding."""
    return _assert_close


@pytest.fixture(params=["eager", "tape-inside", "tape-outside"])
def placement(request, backend):
    """Two decorators: one for the code that holds a tape, and one for the code that it records."""
    outer = un.function if request.param == "tape-inside" else lambda fn: fn
    inner = un.function if request.param == "tape-outside" else lambda fn: fn
    return outer, inner


@pytest.fixture
def gradient_of(placement):
    """Run `fn` on watched tensors under a tape, and return the gradient for each of them."""
    outer, inner = placement

    def gradient_of(fn, *values, registry=None, **options):
        @outer
        def run(*xs):
            with un.GradientTape(registry=registry) as tape:
                tape.watch(xs)
                targets = inner(fn)(*xs)
            return tape.gradient(targets, list(xs), **options)

        return run(*map(un.asarray, values))

    return gradient_of


@pytest.fixture
def op_name():
    """A name that no op has yet. Definitions last as long as the process."""
    return f"autodiff_test_op_{next(_numbers)}"


@pytest.fixture
def no_cycle_collector():
    gc.disable()
    yield
    gc.enable()
