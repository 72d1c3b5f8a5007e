import numpy as np
import pytest
from hypothesis import strategies as st

import unified as un
from tests.unified.ops.support import arrays, assert_same, for_examples, shapes
from unified.conformance import check_gradients

PAIRS = st.tuples(st.integers(1, 3), st.integers(1, 3))
MODES = {
    "constant": {"constant_values": PAIRS},
    "linear_ramp": {"end_values": PAIRS},
    "edge": {},
    "wrap": {},
    **{
        mode: {"reflect_type": st.sampled_from(["even", "odd"])}
        for mode in ("reflect", "symmetric")
    },
    **{mode: {"stat_length": PAIRS} for mode in ("maximum", "minimum", "mean", "median")},
}


@pytest.mark.parametrize("name", MODES)
def test_against_numpy(name):
    @for_examples(host=60)
    def check(draw):
        x = draw(arrays(draw(st.sampled_from(["float64", "int16"])), draw(shapes(1, 1))[:2]))
        x = x // 64 if x.dtype == "int16" else x  # odd reflections grow
        widths = [draw(st.tuples(st.integers(0, 9), st.integers(0, 9))) for _ in x.shape]
        options = draw(st.fixed_dictionaries({}, optional=MODES[name]))
        expected = np.pad(x, widths, name, **options)
        assert_same(un.pad(x, widths, name, **options), expected, ulps=4, floor=4)


@pytest.mark.parametrize("name", MODES)
def test_the_gradient(name):
    x = np.random.default_rng(0).normal(size=(2, 3))
    report = check_gradients(lambda x: un.pad(x, (1, 4), name), x, backends=["numpy"])
    assert report.passed


def test_the_constant_may_be_a_tensor_with_a_gradient(mode):
    fn = un.grad(lambda fill: un.sum(un.pad(un.ones((2, 2)), (1, 2), constant_values=fill)))
    assert mode(fn)(np.array(3.0)).item() == 21


def test_widths_by_axis():
    assert un.pad(un.ones((1, 1, 1)), {-1: (1, 2), 0: 1}).shape == (3, 1, 4)
