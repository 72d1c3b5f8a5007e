"""SciPy's optimisers take `value_and_grad` as it is."""

import numpy as np
import pytest
from scipy import optimize

import unified as un

CENTRE, SCALES = np.array([1.0, -2.0]), np.array([1.0, 3.0])


def bowl(x, centre):
    return un.sum(SCALES * un.square(x - centre)) + 5


def bowl_by_hand(x, centre):
    return np.sum(SCALES * np.square(x - centre)) + 5, 2 * SCALES * (x - centre)


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "CG", "Newton-CG", "TNC", "SLSQP"])
def test_minimize_ends_where_it_does_with_a_gradient_by_hand(mode, method):
    ours, reference = (
        optimize.minimize(fn, np.zeros(2), (CENTRE,), method, jac=True)
        for fn in (mode(un.value_and_grad(bowl)), bowl_by_hand)
    )
    assert ours.success
    np.testing.assert_allclose(ours.x, reference.x, rtol=1e-7)
    np.testing.assert_allclose(float(ours.fun), reference.fun, rtol=1e-12)


@pytest.mark.parametrize("method", ["Newton-CG", "trust-ncg", "trust-constr"])
def test_minimize_with_hessian_vector_products(mode, method):
    def product(x, direction, centre):
        return un.grad(lambda a: un.sum(un.grad(bowl)(a, centre) * direction))(x)

    def product_by_hand(x, direction, centre):
        return 2 * SCALES * direction

    ours, reference = (
        optimize.minimize(fn, np.zeros(2), (CENTRE,), method, jac=True, hessp=hessp)
        for fn, hessp in [
            (mode(un.value_and_grad(bowl)), mode(product)),
            (bowl_by_hand, product_by_hand),
        ]
    )
    assert ours.success
    np.testing.assert_allclose(ours.x, reference.x, rtol=1e-7)
