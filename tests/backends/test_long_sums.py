"""A sum in single precision does not drift, wherever its terms lie in memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import unified as un

ROWS = 60_006  # added one by one, they are off by 6e-4
TENTH = float(np.float32(0.1))


def test_sums_and_what_is_made_of_them(mode):
    def totals(x):
        return [
            un.sum(x, 0),
            un.sum(x.T, 1),
            un.sum(un.broadcast_to(x[0], x.shape), 0),
            un.sum(un.reshape(x, (73, 137, 6, 2)), (0, 1, 2)),
            un.sum(un.reshape(x, (-1, 2, 2)), (0, 2)),
            un.imag(un.sum(x * 1j, 0)),
            un.mean(x, 0) * ROWS,
            un.linalg.vector_norm(x, axis=0) ** 2 / TENTH,
            un.cumulative_sum(x, axis=0)[-1],
        ]

    for total in mode(totals)(un.asarray(np.full((ROWS, 2), TENTH, np.float32))):
        assert_allclose(total.numpy(), ROWS * TENTH, rtol=1e-5)


@pytest.mark.parametrize(
    "spread", [lambda w, x: w * x, lambda w, x: w[np.arange(ROWS) % 2] * x[:, 0] * 2]
)
def test_the_sums_of_a_gradient(mode, spread):
    slope = mode(un.grad(lambda w, x: un.sum(spread(w, x))))
    found = slope(un.ones(2, un.float32), un.asarray(np.full((ROWS, 2), TENTH, np.float32)))
    assert_allclose(found.numpy(), ROWS * TENTH, rtol=2e-5)


def test_the_gradient_of_a_product_with_a_vector_on_numpy():
    x = un.asarray(np.full((ROWS, 2), TENTH, np.float32))
    found = un.grad(lambda w: un.sum(x @ w))(un.ones(2, un.float32))
    assert_allclose(found.numpy(), ROWS * TENTH, rtol=2e-5)
