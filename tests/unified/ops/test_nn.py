"""The values of the ops of neural networks, against SciPy and formulas."""

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from scipy import special

import unified as un
from tests.unified.ops.support import (
    FLOATS,
    arrays,
    assert_same,
    axes,
    for_examples,
    numbered,
    quietly,
    shapes,
    tensors,
)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
def test_normalisers_match_scipy(mode, name):
    @for_examples(host=15, xla=3)
    def _(draw):
        x = draw(arrays(draw(st.sampled_from(FLOATS)), shapes(min_dims=1, min_side=1)))
        options = {"axis": draw(axes(x.ndim))}
        if name == "logsumexp":
            options["keepdims"] = draw(st.booleans())
        expected = getattr(special, name)(x.astype(float), **options).astype(x.dtype)
        actual = mode(lambda x: getattr(un.nn, name)(x, **options))(un.asarray(x))
        assert_same(actual, expected, ulps=8, floor=name != "softmax")


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
def test_normalisers_of_huge_and_masked_logits(mode, name):
    x = np.array([[900, 899, -900], [-1e4, -1e4, -1e4], [-np.inf, 2, 1], [-np.inf] * 3])
    actual = mode(lambda x: getattr(un.nn, name)(x, axis=1))(un.asarray(x))
    assert_same(actual, quietly(getattr(special, name), x, axis=1), ulps=8)


def test_logsumexp_of_infinity_nan_and_nothing(mode):
    logsumexp = mode(lambda x: un.nn.logsumexp(x, 1))
    assert_same(logsumexp(un.asarray([[np.inf, 1], [np.nan, 1]])), [np.inf, np.nan])
    assert_same(logsumexp(un.zeros((2, 0))), [-np.inf, -np.inf])


def test_logsumexp_keeps_a_tiny_result(mode):
    x = np.array([0.0, -50.0])
    assert_same(mode(un.nn.logsumexp)(un.asarray(x)), special.logsumexp(x), ulps=8)


def test_cross_entropy(mode):
    @for_examples(xla=3)
    def _(draw):
        shape = (*draw(shapes()), draw(st.sampled_from([3, 1])))
        logits = draw(arrays(draw(st.sampled_from(FLOATS)), shape))
        dtype = draw(st.sampled_from(["int64", "uint8"]))
        labels = draw(hnp.arrays(dtype, shape[:-1], elements=st.integers(0, shape[-1] - 1)))
        wide = logits.astype(float)
        losses = (
            np.log(np.exp(wide).sum(-1)) - np.take_along_axis(wide, labels[..., None], -1)[..., 0]
        )
        actual = mode(un.nn.cross_entropy)(*tensors(logits, labels))
        assert_same(actual, losses.astype(logits.dtype), ulps=8, floor=1)


def test_cross_entropy_with_masked_classes(mode):
    logits = un.asarray([[-np.inf, 3, 3], [-np.inf, 3, 3], [-800, 800, 0]])
    actual = mode(un.nn.cross_entropy)(logits, un.asarray([1, 0, 0]))
    assert_same(actual, [np.log(2), np.inf, 1600], ulps=2)


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_relu_keeps_its_dtype(mode, dtype):
    actual = mode(un.nn.relu)(un.asarray([-2, 0, 3], dtype))
    assert_same(actual, np.array([0, 0, 3], dtype))


@pytest.mark.parametrize(("layout", "spread"), [("NHWC", (2,)), ("NCHW", (2, 1, 1))])
def test_bias_add_finds_the_channels_and_keeps_the_dtype(mode, layout, spread):
    x, bias = numbered((2, 2, 2, 2), "float32"), np.array([100.0, 200.0])
    actual = mode(un.nn.bias_add)(*tensors(x, bias), layout)
    assert_same(actual, (x + bias.reshape(spread)).astype("float32"))
