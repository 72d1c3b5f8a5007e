"""Raising where NumPy or Python would, and our ops give NaN."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._ops.checks import ensure
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.session import session

_SINGULAR = "Singular matrix"
_MESSAGES: dict[Callable[..., Any], str] = {
    np.linalg.cholesky: "Matrix is not positive definite",
    np.linalg.inv: _SINGULAR,
    np.linalg.solve: _SINGULAR,
    np.linalg.matrix_power: _SINGULAR,
    np.linalg.tensorinv: _SINGULAR,
    np.linalg.tensorsolve: _SINGULAR,
    np.linalg.svd: "SVD did not converge",
    np.linalg.pinv: "SVD did not converge",
    np.linalg.lstsq: "SVD did not converge",
    np.linalg.eig: "Array must not contain infs or NaNs",
    np.linalg.eigvals: "Array must not contain infs or NaNs",
}


def check(fn: Callable[..., Any], inputs: Sequence[Any], found: Any) -> None:
    """Raise if a function of `np.linalg` has failed. Traced, only if the program would catch it."""
    if fn not in _MESSAGES:
        return
    first = found[0] if isinstance(found, tuple) else found
    if not isinstance(first, Tensor):
        return
    is_finite = un.all(un.isfinite(first))
    if is_known(is_finite):
        if not is_finite:  # NumPy knows best whether that is an error
            fn(*[x.numpy() if isinstance(x, Tensor) else x for x in inputs])
    elif is_caught(np.linalg.LinAlgError):
        check_as_handled(is_finite, f"{fn.__name__}: {_MESSAGES[fn]}")


def check_traced(name: str, found: Any) -> None:
    """For a function that raises by itself when it has values."""
    first = found[0] if isinstance(found, tuple) else found
    if hasattr(first, "_read") and not is_known(first._read()) and is_caught(np.linalg.LinAlgError):
        check_as_handled(un.all(un.isfinite(first._read())), f"{name}: it failed on this matrix")


def check_as_handled(succeeds: Tensor, failure: str) -> None:
    """Raise when compiled code runs, for a failure that the program would have handled."""
    ensure(
        succeeds,
        f"{failure}, and compiled code cannot go to the `except` block. Test for it with `if`, "
        "outside any `try`.",
    )


def is_caught(error: type[BaseException]) -> bool:
    """Tell whether the program is in a `try` that handles an error."""
    return any(issubclass(error, caught()) for caught in session().handlers)
