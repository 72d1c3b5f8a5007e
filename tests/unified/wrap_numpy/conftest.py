import numpy as np
import pytest

import unified as un

X = np.array([0.3, 0.9, 0.6, 0.45, 0.75, 0.2, 1.1, 0.52])


@pytest.fixture
def agrees():
    """Return a check that a program gives NumPy's value, final argument and slopes."""

    def check(fn, wrap=un.function, x=X):
        after = x.copy()
        expected = np.asarray(fn(after))
        weights = np.cos(np.arange(expected.size)).reshape(expected.shape)
        given = un.asarray(x)
        found = np.asarray(wrap(un.wrap_numpy(fn))(given))
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)
        np.testing.assert_allclose(given, after, rtol=1e-12, atol=1e-12)

        def total(x):
            return np.sum(np.real(fn(x.copy()) * weights)) + 0 * x[0]

        slopes = [(total(x + h) - total(x - h)) / 2e-6 for h in 1e-6 * np.eye(x.size)]
        gradient = wrap(un.grad(un.wrap_numpy(total)))(x)
        np.testing.assert_allclose(gradient, slopes, rtol=1e-5, atol=1e-7)

    return check
