"""The user's products are rounded before they are added, as NumPy's are."""

import numpy as np
import pytest

import unified as un


def differences(a, b, c, d):
    """All of these are 0 if `c` equals `a` and `d` equals `b`."""
    return [
        a * b - d * c,
        -(a * b) + c * d,
        a**2 - c**2,
        un.log10(a) - un.log10(c),
        (a * b)[None].T - un.where(a > 0, c * d, 0)[:, None],
        a[:, None] @ b[None] - c[:, None] @ d[None],
        un.prod(un.stack([a, b]), axis=0) - c * d,
        un.linalg.cross(a[:3], c[:3]),
        un.scatter_add(-(a * b), un.arange(len(a)), c * d),
        un.scan(lambda x, _: (x, x * b - c * d), a, length=3)[1],
        un.grad(lambda x: un.sum(x * a * b - x * c * d))(a),
    ]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_equal_products_cancel(backend, dtype):
    a, b = np.random.default_rng(0).uniform(1, 9, (2, 37)).astype(dtype)
    results = un.function(differences)(a, b, a.copy(), b.copy())
    assert [i for i, x in enumerate(results) if x.numpy().any()] == []


def test_a_polynomial_has_numpys_bits(backend):
    def horner(x):
        return ((x * 0.3 + 0.7) * x - 1.1) * x + 0.9

    x = np.append(np.random.default_rng(1).normal(size=99), [np.nan, np.inf, -0.0])
    np.testing.assert_array_equal(un.function(horner)(x).numpy(), horner(x))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex128"])
def test_rounding_keeps_the_sign_of_a_zero(backend, dtype):
    a, b = np.array([[0.0, -0.0, 0.0, -0.0], [0.0, 0.0, -0.0, -0.0]], dtype)
    found = un.function(lambda a, b, c: a * c + b)(a, b, np.ones(4, dtype))
    assert np.signbit(found.numpy().real).tolist() == [False, False, False, True]


def test_a_product_is_rounded_before_an_item_is_added_to_it(backend):
    a, b = np.random.default_rng(2).uniform(1, 9, (2, 37))
    add = un.function(lambda a, b, i, value: un.scatter_add(a * b, i, value)[i])
    assert not any(add(a, b, np.array(i), np.array(-a[i] * b[i])).item() for i in range(37))
