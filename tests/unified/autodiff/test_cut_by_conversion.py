from collections import deque

import pytest

import unified as un


@pytest.mark.parametrize(
    "convert", [lambda x: un.arange(x, 5.0), lambda x: un.asarray(deque([x, x]))]
)
def test_a_conversion_inside_an_op_cannot_cut_a_gradient(backend, convert):
    with pytest.raises(un.GradientError, match="would cut its gradient"):
        un.grad(lambda x: un.sum(convert(x)))(1.0)
