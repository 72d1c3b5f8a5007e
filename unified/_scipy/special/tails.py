"""Host kernels for the tails of the gamma and beta densities, their logarithms and derivatives.

The derivatives of the logarithm of a tail are moments over that tail. Quadrature finds them for
the smaller of the two tails, where nothing cancels, at a cost that large shapes do not raise.
"""

from typing import TypeAlias

import numpy as np

from unified._scipy.special.expansions import Array
from unified._scipy.special.families import Beta, Gamma, times

Family: TypeAlias = Gamma | Beta

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_NEGLIGIBLE = -42.0  # the logarithm of a share of the integrand
_MOST_PANELS = 2000  # a shape of 1e-300 takes nearly so many; most take five
_TINY = 1e-250  # SciPy's tails lose digits on their way to underflow
_FAR = 1e-3  # beyond, the quotient of density and tail loses digits in its derivatives
_CHUNK = 4096


def tail_kernel(*args: Array, upper: bool, log: bool, by: tuple[int, ...]) -> Array:
    """Return a tail or its logarithm, differentiated in at most two arguments, in rising order."""
    flat = [np.ravel(x).astype(np.float64) for x in args]
    result = np.empty(flat[0].size, args[0].dtype)
    for start in range(0, result.size, _CHUNK):
        family = _family([x[start : start + _CHUNK] for x in flat])
        part = _derivative(family, upper, log, by) if by else _value(family, upper, log)
        result[start : start + _CHUNK] = part
    return result.reshape(args[0].shape)


def _family(args: list[Array]) -> Family:
    return Gamma(*args) if len(args) == 2 else Beta(*args)


def _only(family: Family, mask: Array) -> Family:
    return _family([x[mask] for x in family.args])


def _value(family: Family, upper: bool, log: bool) -> Array:
    tail = family.tail(upper)
    if not log:
        return tail
    result = np.log(tail)
    is_large, is_tiny = tail > 0.5, family.is_inside & (tail < _TINY)
    result[is_large] = np.log1p(-_only(family, is_large).tail(not upper))
    if is_tiny.any():
        far = _only(family, is_tiny)
        result[is_tiny] = far.log_height() + np.log(_moments(far, upper, ())[0])
    return result


def _derivative(family: Family, upper: bool, log: bool, by: tuple[int, ...]) -> Array:
    tail = family.tail(upper)
    result = np.where(np.isnan(tail), np.nan, _of_lower_tail(family, by) * (-1 if upper else 1))
    if not log:
        return result
    result /= tail
    if len(by) == 2:
        first = {i: _of_lower_tail(family, (i,)) / tail for i in set(by)}
        result -= times(first[by[0]], first[by[1]])
    is_far = family.is_inside & (tail < _FAR)
    if is_far.any():
        result[is_far] = _of_log_tail(_only(family, is_far), upper, by)[0]
    return result


def _of_lower_tail(family: Family, by: tuple[int, ...]) -> Array:
    last = len(family.args) - 1
    if by[-1] == last:
        return _of_density(family, by[:-1])
    result, lower = np.zeros_like(family.x), family.tail(False)
    for upper in (False, True):
        mask = family.is_inside & ((lower > 0.5) == upper)
        if mask.any():
            part = _only(family, mask)
            slope, product = _of_log_tail(part, upper, by)
            result[mask] = times(part.tail(upper), slope + product) * (-1 if upper else 1)
    return result


def _of_density(family: Family, by: tuple[int, ...]) -> Array:
    inside = np.exp(family.log_height() - np.log(family.stretch))
    density = np.where(family.is_inside, inside, family.density_at_end(0))
    if not by:
        return density
    slope = times(density, family.score(by[0]))
    if by[0] < len(family.args) - 1:
        return slope
    return np.where(family.is_inside, slope, family.density_at_end(1))


def _of_log_tail(family: Family, upper: bool, by: tuple[int, ...]) -> tuple[Array, Array]:
    """Return a derivative of the log tail, and for a second one the product of the firsts."""
    last = len(family.args) - 1
    total, *sums = _moments(family, upper, by)
    means = [one / total for one in sums]
    slope_in_u = (-1 if upper else 1) / total
    firsts = [slope_in_u if i == last else family.score(i) + means[k] for k, i in enumerate(by)]
    result, product = firsts[0], 0.0
    if len(by) == 2:
        result, product = means[2] - means[0] * means[1], firsts[0] * firsts[1]
        if by[0] == last:
            result -= family.bend * slope_in_u
    for _ in range(by.count(last)):
        result = result / family.stretch
    return result, product


def _moments(family: Family, upper: bool, by: tuple[int, ...]) -> Array:
    """Integrate over a tail, in u and relative to the density at its start, panel by panel.

    The rows are the integrals of 1, of the change in each score of `by`, and for two of those, of
    their product plus the second derivative of the log density.
    """
    last, direction = len(family.args) - 1, 1 if upper else -1
    sums = np.zeros((2 ** len(by), family.x.size))
    active, start = np.arange(family.x.size), np.zeros_like(family.x)
    for _ in range(_MOST_PANELS):
        _, changes = family.moved(start)
        slope, curvature = family.slope() + changes[last], -family.second(last, last, changes)
        width = np.minimum(12 / abs(slope), 3 / np.sqrt(curvature))
        width = np.minimum(width, np.maximum(2, family.remoteness(start) / 2))
        fall, changes = family.moved(start + direction * width * (1 + _NODES[:, None]) / 2)
        terms = [1.0, *[changes[i] for i in by]]
        if len(by) == 2:
            terms.append(terms[1] * terms[2] + family.second(by[0], by[1], changes))
        weights = np.exp(fall) * _WEIGHTS[:, None] * width / 2
        sums[:, active] += [np.sum(weights * term, axis=0) for term in terms]
        goes_on = fall[-1] > _NEGLIGIBLE
        if not goes_on.any():
            return sums
        active, start = active[goes_on], (start + direction * width)[goes_on]
        family = _only(family, goes_on)
    sums[:, active] = np.nan
    return sums
