"""Derivatives of `expm` and `logm`, of any order, without eigenvectors.

The upper right block of f([[A, E], [0, A]]) is the derivative of f at A along E. Nesting that gives
the higher ones.
"""

import warnings
from collections.abc import Callable

import numpy as np
import scipy.linalg

from unified._autodiff.registry import Backward, ForwardOperation
from unified._interface.dtypes import Array
from unified._ops.complex_numbers import adjoint
from unified._scipy.host import scipy_op
from unified._scipy.linalg.failures import like_last, per_matrix, require_finite
from unified._tensor.tensor import Tensor


def derivative_rule(function: str | None = None) -> Callable[[ForwardOperation], Backward]:
    """Return the rule of a matrix function, or without its name, the rule of its derivatives.

    Under a trace of products, a derivative is symmetric in its directions and the cotangent.
    """

    def rule(op: ForwardOperation) -> Backward:
        (a, *directions), skipped = op.inputs, op.skip_input_indices
        name = function or op.attrs["function"]

        def partial(index: int, g: Tensor) -> Tensor:
            others = [x for place, x in enumerate(directions, 1) if place != index]
            return adjoint(_derivative(a, *others, adjoint(g), function=name))

        indices = range(1 + len(directions))
        return lambda g: [None if i in skipped else partial(i, g) for i in indices]

    return rule


def _corner(f: Callable[[Array], Array], a: Array, directions: list[Array], scale: float) -> Array:
    """Each direction is brought to `scale`, so that neither it nor `a` swamps the other."""
    size, block = len(a), a
    lengths = [np.linalg.norm(x, 1) for x in directions]
    for x, length in zip(directions, lengths, strict=True):
        above = np.kron(np.eye(len(block) // size), x / length * scale)
        block = np.block([[block, above], [np.zeros_like(block), block]])
    corner = f(block)[:size, -size:]
    for length in lengths:
        corner = corner / scale * length
    return corner


def full_expm(x: Array) -> Array:
    """Avoid SciPy's path for triangular matrices, which cancels between close eigenvalues."""
    padded = scipy.linalg.block_diag(x, np.array([[0, 1e-3], [1e-3, 0]]))
    return np.asarray(scipy.linalg.expm(padded)[:-2, :-2])


def _quiet_logm(x: Array) -> Array:
    with warnings.catch_warnings():  # they would be about the block matrix, not the user's
        warnings.simplefilter("ignore")
        return np.asarray(scipy.linalg.logm(x))


def _of_logm(a: Array, directions: list[Array]) -> Array:
    """In Schur's basis the block is triangular, so no eigenvalue splits across the branch cut."""
    t: Array
    q: Array
    t, q = scipy.linalg.schur(a)
    if not np.array_equal(t, np.triu(t)):
        t, q = scipy.linalg.rsf2csf(t, q)
    least = abs(np.diagonal(t)).min()
    if not least:
        raise np.linalg.LinAlgError
    turned = [q.conj().T @ x @ q for x in directions]
    return np.asarray(q @ _corner(_quiet_logm, t, turned, least) @ q.conj().T)


@per_matrix
def _kernel(a: Array, *directions: Array, function: str) -> Array:
    if not all(x.any() for x in directions):
        return np.zeros_like(directions[0])
    require_finite(a, *directions)
    a, *wide = [x.astype(np.result_type(x, np.float64)) for x in (a, *directions)]
    found = _corner(full_expm, a, wide, 1) if function == "expm" else _of_logm(a, wide)
    if np.iscomplexobj(directions[0]) or not np.iscomplexobj(found):
        return found
    eigenvalues = np.linalg.eigvals(a)
    if np.any((eigenvalues.imag == 0) & (eigenvalues.real < 0)):  # the real logarithm was NaN
        raise np.linalg.LinAlgError
    return found.real


_derivative = scipy_op("linalg.frechet", _kernel, derivative_rule(), like_last, takes_batches=True)
