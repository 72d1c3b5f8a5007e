"""Strategies and comparisons that the tests of the ops share."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import unified as un

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS]


def on_xla():
    return un.current_backend().name == "jax"


def for_examples(*, host=25, xla=5):
    """Run the decorated function at once on Hypothesis's `draw`.

    XLA compiles each new op and shape, so it gets fewer examples than the other backends.
    """

    def run(check):
        @settings(max_examples=xla if on_xla() else host)
        @given(st.data())
        def examples(data):
            check(data.draw)

        examples()

    return run


def shapes(min_dims=0, min_side=0):
    if on_xla():
        pool = [(2, 3, 4), (3, 1), (2, 0), ()]
        fitting = [s for s in pool if len(s) >= min_dims and min(s, default=1) >= min_side]
        return st.sampled_from(fitting)
    return hnp.array_shapes(min_dims=min_dims, max_dims=4, min_side=min_side, max_side=4)


def arrays(dtype, shape):
    """Any integers; floats are small multiples of 1/4, so that their sums are exact."""
    is_float = np.dtype(dtype).kind == "f"
    elements = st.integers(-16, 16).map(lambda n: n / 4) if is_float else None
    return hnp.arrays(dtype, shape, elements=elements, fill=st.nothing())


def axes(ndim):
    """None, one axis or a tuple of them, counted from either end."""
    if not ndim:
        return st.sampled_from([None, ()])
    return st.none() | st.integers(-ndim, ndim - 1) | hnp.valid_tuple_axes(ndim)


def numbered(shape, dtype="float64"):
    """Return an array whose elements all differ, so that a misplaced one shows."""
    return np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape).astype(dtype)


def quietly(fn, *args, **kwargs):
    with np.errstate(all="ignore"):
        return fn(*args, **kwargs)


def tensors(*values):
    return [un.asarray(value) for value in values]


def assert_same(actual, expected, *, ulps=0, floor=0, label=""):
    """Compare shape, dtype and values: exactly, or to `ulps` of the larger of value and `floor`."""
    expected = np.asarray(expected)
    assert isinstance(actual, un.Tensor), label
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), label
    options = {"err_msg": str(label), "strict": True}
    if ulps and expected.dtype.kind == "f":
        rtol = ulps * float(np.finfo(expected.dtype).eps)
        np.testing.assert_allclose(actual.numpy(), expected, rtol, rtol * floor, **options)
    else:
        np.testing.assert_array_equal(actual.numpy(), expected, **options)
