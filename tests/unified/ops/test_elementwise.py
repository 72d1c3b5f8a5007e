"""Elementwise ops and their broadcasting, against NumPy."""

from functools import cache, partial

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import unified as un
from tests.unified.ops.support import arrays, assert_same, for_examples, on_xla, quietly, tensors

COMPARISONS = "equal not_equal less less_equal greater greater_equal logical_and logical_or"
ARITHMETIC = "add subtract multiply divide floor_divide remainder maximum minimum"
UNARY = "negative positive conj abs sign floor square isnan isinf isfinite logical_not"
ROUNDED = "exp log log1p sqrt sin cos tanh"


def broadcastable(count):
    if on_xla():
        return st.just(((2, 1, 3), (4, 1), (3,))[:count])
    shapes = hnp.mutually_broadcastable_shapes(num_shapes=count, max_dims=3, min_side=0, max_side=3)
    return shapes.map(lambda drawn: drawn.input_shapes)


@pytest.mark.parametrize(
    ("names", "arity", "dtype", "ulps"),
    [
        (f"{ARITHMETIC} {COMPARISONS}", 2, "float64", 0),
        (f"{ARITHMETIC} bitwise_and bitwise_or bitwise_xor", 2, "int32", 0),
        ("pow", 2, "float64", 4),
        (UNARY, 1, "float32", 0),
        ("negative abs sign floor square bitwise_invert", 1, "int8", 0),
        (ROUNDED, 1, "float64", 8),
        ("clip where", 3, "float64", 0),
    ],
    ids=["floats", "ints", "pow", "unary floats", "unary ints", "transcendental", "ternary"],
)
def test_values_broadcast_as_in_numpy(mode, names, arity, dtype, ulps):
    def every_op(xp, *args):
        return {name: getattr(xp, name)(*args) for name in names.split()}

    compiled_for = cache(lambda shapes: mode(partial(every_op, un)))

    @for_examples(host=20, xla=20)
    def _(draw):
        shapes = draw(broadcastable(arity))
        args = [draw(arrays(dtype, shape)) for shape in shapes]
        actual = compiled_for(shapes)(*tensors(*args))
        for name, expected in quietly(every_op, np, *args).items():
            assert_same(actual[name], expected, ulps=ulps, label=name)


def test_zero_beats_infinity_and_nan_only_where_asked(mode):
    a = np.array([[0.0], [2.0], [np.inf], [np.nan]])
    b = a.T

    def products(a, b):
        return un.multiply_no_nan(a, b), un.div_no_nan(a, b), a * b

    product, quotient, plain = mode(products)(*tensors(a, b))
    assert_same(product, np.where((a == 0) | (b == 0), 0, quietly(np.multiply, a, b)))
    assert_same(quotient, np.where(b == 0, 0, quietly(np.divide, a, b)))
    assert_same(plain, quietly(np.multiply, a, b))


@pytest.mark.parametrize("bounds", [(None, 100), (3, None), (-5, 300), (9, 4), (0.5, 7.5)], ids=str)
def test_clip_with_open_wide_and_crossed_bounds(mode, bounds):
    x = np.array([0, 5, 255], "uint8")
    assert_same(mode(lambda x: un.clip(x, *bounds))(un.asarray(x)), np.clip(x, *bounds))
