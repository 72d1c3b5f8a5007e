"""Roots and fixed points of functions of several variables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from scipy import optimize

import unified as un
from unified._errors import ShapeError
from unified._interface.floats import widest_real
from unified._ops.checks import ensure
from unified._scipy.optimize.implicit import implicitly
from unified._scipy.optimize.scalars import bound
from unified._scipy.optimize.searching import Found, Function, search
from unified._scipy.options import refuse_options
from unified._scipy.results import Result
from unified._tensor.tensor import Tensor, TensorLike


@dataclass
class OptimizeResult(Result):
    """The solution `x`, the function's value there, and how the search went."""

    x: Tensor
    fun: Tensor
    success: Any
    status: Any
    nfev: Any
    message: str


def root(
    fun: Callable[..., Any],
    x0: TensorLike,
    args: Any = (),
    method: str = "hybr",
    jac: Any = None,
    tol: float | None = None,
    callback: Any = None,
    options: dict[str, Any] | None = None,
) -> OptimizeResult:
    """Solve as many equations as there are unknowns. Without `success`, derivatives are NaN."""
    refuse_options("root", callback=callback)
    start = un.asarray(x0, widest_real())
    start = un.reshape(start, (start.size,)) if method in ("hybr", "lm") else start
    if jac is True:
        parts = [lambda *xs: fun(*xs)[0], lambda *xs: fun(*xs)[1]]
    else:
        parts = [fun, jac] if jac else [fun]
    functions = [_square(bound(parts[0], args)), *[bound(fn, args) for fn in parts[1:]]]

    def solver(fns: Sequence[Any], starts: Sequence[Any]) -> Found:
        given: Any = {"method": method, "jac": fns[1] if jac else None, "options": options}
        report = optimize.root(fns[0], starts[0].copy(), tol=tol, **given)
        return Found(
            report.x, report.success, report.get("status", 0), report.get("nfev", 0), report
        )

    found = search("root", solver, functions, [start])
    x = implicitly(functions[0], found.x, found.is_solved)
    message = "See `success`." if found.report is None else found.report.message
    return OptimizeResult(x, functions[0](x), found.is_solved, found.status, found.calls, message)


def fsolve(
    func: Callable[..., Any],
    x0: TensorLike,
    args: Any = (),
    fprime: Callable[..., Any] | None = None,
    full_output: bool = False,
    col_deriv: bool = False,
    xtol: float = 1.49012e-8,
    maxfev: int = 0,
    band: Any = None,
    epsfcn: float | None = None,
    factor: float = 100,
    diag: Any = None,
) -> Any:
    """Return a root near `x0`. Not converging raises, unless `full_output` gives the status."""
    options = {"col_deriv": col_deriv, "xtol": xtol, "maxfev": maxfev, "band": band}
    options |= {"eps": epsfcn, "factor": factor, "diag": diag}
    found = root(func, x0, args, jac=fprime, options=options)
    if full_output:
        return found.x, {"nfev": found.nfev, "fvec": found.fun}, found.status, found.message
    ensure(
        un.asarray(found.success),
        "fsolve: the iteration did not converge. Start elsewhere, or pass full_output=True to get "
        "the status.",
    )
    return found.x


def fixed_point(
    func: Callable[..., Any],
    x0: TensorLike,
    args: Any = (),
    xtol: float = 1e-8,
    maxiter: int = 500,
    method: Any = "del2",
) -> Tensor:
    """Return an `x` with `func(x) = x`. Not converging raises."""
    fn = bound(func, args)
    start = un.asarray(x0, widest_real())
    start = un.broadcast_to(start, fn(start).shape)

    def solver(fns: Sequence[Any], starts: Sequence[Any]) -> Found:
        return Found(optimize.fixed_point(fns[0], starts[0], (), xtol, maxiter, method), True, 0, 0)

    return implicitly(lambda x: fn(x) - x, search("fixed_point", solver, [fn], [start]).x)


def _square(fn: Function) -> Function:
    def checked(x: Tensor) -> Tensor:
        y = fn(x)
        if y.size != x.size:
            raise ShapeError(
                f"root: expected {x.size} equations, one per unknown; got {y.size}. unified.scipy "
                "does not support least squares."
            )
        return un.reshape(y, x.shape)

    return checked
