"""Roots of functions of one variable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize

import unified as un
from unified._errors import ShapeError
from unified._interface.floats import widest_real
from unified._scipy.optimize.implicit import implicitly
from unified._scipy.optimize.searching import Found, Function, search
from unified._scipy.options import lacks, refuse_options
from unified._scipy.results import Result
from unified._tensor.tensor import Tensor, TensorLike

_RTOL = 4 * float(np.finfo(float).eps)
_BRACKETING = ("brentq", "brenth", "bisect", "ridder", "toms748")


@dataclass
class RootResults(Result):
    """A root, whether the search converged, and how often it called the function."""

    root: Tensor
    converged: Any
    function_calls: Any


def bound(fn: Callable[..., Any], args: Any) -> Function:
    """Return a user's function with its further arguments, as one that gives a tensor."""
    others = args if isinstance(args, tuple) else (args,)
    return lambda x: un.asarray(fn(x.copy(), *others))


def brentq(
    f: Callable[..., Any],
    a: TensorLike,
    b: TensorLike,
    args: Any = (),
    xtol: float = 2e-12,
    rtol: float = _RTOL,
    maxiter: int = 100,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    """Return a root of `f` between `a` and `b`, by Brent's method. Not converging raises."""
    options = {"xtol": xtol, "rtol": rtol, "maxiter": maxiter, "disp": disp or not full_output}
    found = _bracketed("brentq", bound(f, args), a, b, options)
    return (found.root, found) if full_output else found.root


def bisect(
    f: Callable[..., Any],
    a: TensorLike,
    b: TensorLike,
    args: Any = (),
    xtol: float = 2e-12,
    rtol: float = _RTOL,
    maxiter: int = 100,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    """Return a root of `f` between `a` and `b`, by halving. Not converging raises."""
    options = {"xtol": xtol, "rtol": rtol, "maxiter": maxiter, "disp": disp or not full_output}
    found = _bracketed("bisect", bound(f, args), a, b, options)
    return (found.root, found) if full_output else found.root


def newton(
    func: Callable[..., Any],
    x0: TensorLike,
    fprime: Callable[..., Any] | None = None,
    args: Any = (),
    tol: float = 1.48e-8,
    maxiter: int = 50,
    fprime2: Callable[..., Any] | None = None,
    x1: TensorLike = None,
    rtol: float = 0.0,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    """Return a root near `x0`, or one for each element of it. Not converging raises."""
    functions = [bound(fn, args) for fn in (func, fprime, fprime and fprime2) if fn]
    starts = [un.asarray(x, widest_real()) for x in (x0, x1) if x is not None]

    def solver(fns: Sequence[Any], starts: Sequence[Any]) -> Found:
        given: Any = dict(zip(("func", "fprime", "fprime2"), fns, strict=False))
        given |= dict(zip(("x0", "x1"), [x[()] for x in starts], strict=False))
        settings: Any = {"tol": tol, "maxiter": maxiter, "rtol": rtol, "disp": False}
        x, *others = optimize.newton(**given, **settings, full_output=True)
        is_solved = np.all(getattr(others[0], "converged", others[0]))
        if not is_solved and (disp or not full_output):
            raise RuntimeError(f"newton failed to converge in {maxiter} iterations")
        return Found(x, is_solved, 0, getattr(others[0], "function_calls", 0))

    found = _results(functions[0], search("newton", solver, functions, starts))
    return (found.root, found) if full_output else found.root


def root_scalar(
    f: Callable[..., Any],
    args: Any = (),
    method: str | None = None,
    bracket: Any = None,
    fprime: Any = None,
    fprime2: Any = None,
    x0: TensorLike = None,
    x1: TensorLike = None,
    xtol: float | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    options: Any = None,
) -> RootResults:
    """Find a root in a `bracket`. The result says whether it `converged`."""
    refuse_options("root_scalar", options=options)
    if bracket is None:
        lacks("root_scalar", "a search without a bracket. Call newton instead")
    if (method or "brentq") not in _BRACKETING:
        lacks("root_scalar", f"method={method!r}")
    given = {"xtol": xtol, "rtol": rtol, "maxiter": maxiter}
    settings = {name: x for name, x in given.items() if x is not None} | {"disp": False}
    return _bracketed(method or "brentq", bound(f, args), bracket[0], bracket[1], settings)


def _bracketed(method: str, fn: Function, a: Any, b: Any, options: dict[str, Any]) -> RootResults:
    ends = [un.asarray(x, widest_real()) for x in (a, b)]
    if any(x.shape for x in ends):
        raise ShapeError(f"{method}: expected scalars as the ends; got {[x.shape for x in ends]}.")

    def solver(fns: Sequence[Any], ends: Sequence[Any]) -> Found:
        find = getattr(optimize, method)
        x, report = find(lambda x: fns[0](x).item(), *map(float, ends), full_output=True, **options)
        return Found(x, report.converged, 0, report.function_calls)

    return _results(fn, search(method, solver, [fn], ends))


def _results(fn: Function, found: Found) -> RootResults:
    root = implicitly(fn, found.x, found.is_solved, is_elementwise=True)
    return RootResults(root, found.is_solved, found.calls)
