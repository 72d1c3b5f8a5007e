"""Products, quotients and roots of polynomials, as coefficients from the highest power down.

NumPy drops leading zeros from a product and a remainder. We keep those of a tensor that is traced,
batched or differentiated: the polynomial is the same, and its shape and gradient do not jump.
"""

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._numpy.arguments import inexact, promoted, ranked, with_rank
from unified._numpy.products import convolve
from unified._ops.checks import ensure
from unified._tensor.access import is_followed
from unified._tensor.tensor import Tensor, TensorLike

_NEGLIGIBLE_REMAINDER = 1e-8  # as in NumPy


def polymul(a1: TensorLike, a2: TensorLike) -> Tensor:
    return convolve(trimmed("polymul", a1), trimmed("polymul", a2))


def polydiv(u: TensorLike, v: TensorLike) -> tuple[Tensor, Tensor]:
    rest, divisor = promoted("polydiv", *[inexact(_vector("polydiv", p)) for p in (u, v)])
    factors = []
    while rest.size >= divisor.size:
        factors.append(rest[0] / divisor[0])
        rest = rest[1:] - un.pad(factors[-1] * divisor[1:], (0, rest.size - divisor.size))
    zero = un.zeros(1, rest.dtype)
    remainder = trimmed("polydiv", rest, _NEGLIGIBLE_REMAINDER) if rest.size else zero
    return un.stack(factors) if factors else zero.copy(), remainder


def poly(seq_of_zeros: TensorLike) -> Tensor:
    """Complex roots in conjugate pairs give real coefficients only if their values are known."""
    given = inexact(ranked("poly", with_rank(seq_of_zeros, 1), 1, 2))
    zeros = un.linalg.eigvals(given) if given.ndim == 2 else given
    if not zeros.size:
        return un.asarray(1.0)
    product = un.ones(1, zeros.dtype)
    for zero in zeros:
        product = un.pad(product, (0, 1)) - un.pad(zero * product, (1, 0))
    if given.dtype.kind != "c" or _surely(un.all(un.sort(zeros) == un.sort(un.conj(zeros)))):
        return un.real(product)
    return product


def roots(p: TensorLike) -> Tensor:
    """Without values the roots are complex, and a leading coefficient of 0 raises."""
    given = inexact(trimmed("roots", p))
    coefficients = un.flip(trimmed("roots", un.flip(given)))  # each trailing zero is a root at 0
    degree = coefficients.size - 1
    if degree < 1:
        return un.zeros(max(given.size - 1, 0), un.float64)
    ensure(coefficients[0] != 0, "roots: expected a leading coefficient other than 0.")
    shift = np.eye(degree - 1, degree, dtype=coefficients.dtype)
    found = un.linalg.eigvals(un.concat([-coefficients[None, 1:] / coefficients[0], shift]))
    found = un.take(found, un.argsort(un.astype(found == 0, un.int8)))  # NumPy lists zeros last
    found = un.pad(found, (0, given.size - coefficients.size))
    is_real = coefficients.dtype.kind != "c" and _surely(un.all(un.imag(found) == 0))
    return un.real(found) if is_real else found


def _vector(op: str, p: TensorLike) -> Tensor:
    return ranked(op, with_rank(p, 1), 1, 1)


def _surely(condition: Tensor) -> bool:
    return is_known(condition) and bool(condition)


def trimmed(op: str, p: TensorLike, tolerance: float = 0) -> Tensor:
    """Return `p` without leading zeros, if it is a constant; one coefficient always stays."""
    vector = _vector(op, p)
    if not any(isinstance(leaf, Tensor) for leaf in un.tree_leaves(p)):
        values = np.atleast_1d(p)
    elif is_known(vector) and not is_followed(vector):
        values = vector.numpy()
    else:
        return vector
    is_zero = np.abs(values[:-1]) <= tolerance
    return vector[int(np.logical_and.accumulate(is_zero).sum()) :]
