"""Host kernels for what SciPy lacks: derivatives whose plain formulas cancel, by series."""

from math import factorial, pi, sqrt
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial import Polynomial
from scipy import special

Array: TypeAlias = Any

BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}
LARGE = 15  # from here on, series in those numbers fill a float64


def zeta_difference(a: Array, b: Array, *, s: int) -> Array:
    """Return `zeta(s, a) - zeta(s, a + b)`, which for s = 1 is `psi(a + b) - psi(a)`."""
    # For a whole b it is a finite sum, which may be read backwards, away from the poles.
    is_mirrored = (b % 1 == 0) & (a < 0.5) & (a + b < 0.5)
    a = np.where(is_mirrored, 1 - a - b, a)
    result = _sum_of_powers(lambda n, z: -(z**-n) * np.expm1(-n * np.log1p(b / z)), s, a)
    result = result + (np.log1p(b / (a + LARGE)) if s == 1 else 0)
    if not np.all(is_positive := (a > 0) & (a + b > 0)):
        plain = (
            special.psi(a + b) - special.psi(a)
            if s == 1
            else special.zeta(s, a) - special.zeta(s, a + b)
        )
        result = np.where(is_positive, result, plain)
    return np.where(is_mirrored, (-1) ** s * result, result)


def complex_polygamma(z: Array, *, order: int) -> Array:
    """Return a derivative of `psi`, by reflection in the left half plane."""
    is_left = z.real < 0
    zeta = _sum_of_powers(lambda n, z: (1 / z) ** n, order + 1, np.where(is_left, 1 - z, z))
    of_cotangent = Polynomial([0, pi])
    for _ in range(order):
        of_cotangent = of_cotangent.deriv() * Polynomial([-pi, 0, -pi])
    reflected = -factorial(order) * zeta - of_cotangent(1 / np.tan(pi * (z - np.round(z.real))))
    return np.where(is_left, reflected, (-1) ** (order + 1) * factorial(order) * zeta)


def scaled_bessel(v: Array, x: Array, *, sign: int, order: int) -> Array:
    """Return a derivative of `kve`, or for a `sign` of -1 of `ive`, where x > 100 + 2 v**2."""
    term, total = pi ** (sign / 2) / np.sqrt(2 * x), 0.0
    for k in range(14):
        total = total + term * special.poch(k + 0.5, order)
        term = term * sign * (4 * v**2 - (2 * k + 1) ** 2) / (8 * (k + 1) * x)
    return total * (-1 / x) ** order


def voigt(z: Array, sigma: Array, *, order: int) -> Array:
    """Return a derivative in z of the complex Voigt profile, for an order of 1 or more."""

    def derivative(value: Array, source: float) -> Array:
        before, value = value, (source * 1j - z * value) / sigma**2
        for n in range(1, order):
            before, value = value, -(z * value + n * before) / sigma**2
        return value

    scaled, height = z / (sigma * sqrt(2)), 1 / (sigma * sqrt(2 * pi))
    term, far = 1j / pi / z * (-1 / z) ** order, np.zeros_like(z)
    for k in range(30):
        far = far + term * special.poch(2 * k + 1, order)
        term = term * (2 * k + 1) * (sigma / z) ** 2
    # The series misses a Gaussian: once along the real axis, and twice below it.
    bell = height * np.exp(-(scaled**2)) * np.where(scaled.imag < -1, 2, 1)
    far = far + np.where((sigma != 0) & (scaled.imag < 1) & (bell != 0), derivative(bell, 0), 0)
    return np.where(
        abs(z) > 11 * abs(sigma), far, derivative(height * special.wofz(scaled), 1 / pi)
    )


def _sum_of_powers(power: Any, s: int, a: Array) -> Array:
    """Sum `power(s, a + k)` over k as Euler and Maclaurin do; for s = 1, without the integral."""
    z = a + LARGE
    total = sum(power(s, a + k) for k in range(LARGE)) + power(s, z) / 2
    for n, c in BERNOULLI.items():
        total = total + c * special.poch(s, n - 1) / factorial(n) * power(s + n - 1, z)
    return total if s == 1 else total + power(s - 1, z) / (s - 1)
