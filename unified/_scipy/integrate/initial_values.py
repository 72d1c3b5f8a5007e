"""`solve_ivp` and `odeint`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._errors import ShapeError
from unified._interface.floats import widest_real
from unified._ops.checks import ensure
from unified._scipy.integrate.methods import Explicit, Problem, Radau
from unified._scipy.integrate.stepping import State, Stepper
from unified._scipy.options import lacks, refuse_options
from unified._scipy.results import Result
from unified._tensor.idioms import as_scalar
from unified._tensor.tensor import Tensor, TensorLike

_MESSAGES = {
    0: "The solver successfully reached the end of the integration interval.",
    -1: "Required step size is less than spacing between numbers.",
}
_ODEINT_TOLERANCE = 1.49012e-8
_ABOUT_THE_JACOBIAN = ("jac", "jac_sparsity", "lband", "uband")  # ours is exact, and needs none


@dataclass
class OdeResult(Result):
    """The times `t`, a column of `y` for each, and whether the solver reached the end."""

    t: Tensor
    y: Tensor
    sol: Callable[[TensorLike], Tensor] | None
    success: Any
    status: Any
    message: str
    nfev: Any
    t_events: None = None
    y_events: None = None


def solve_ivp(
    fun: Callable[..., Any],
    t_span: Any,
    y0: TensorLike,
    method: Any = "RK45",
    t_eval: TensorLike = None,
    dense_output: bool = False,
    events: Any = None,
    vectorized: bool = False,
    args: Any = None,
    **options: Any,
) -> OdeResult:
    """Solve `y' = fun(t, y)` with adaptive steps. The result's `status` says if that succeeded.

    Compiled, and without `t_eval`, it gives the first and the last time alone. "BDF" runs Radau,
    and "LSODA" runs RK45 until the equation is stiff, and then Radau.
    """
    refuse_options("solve_ivp", events=events)
    y = _first_state("solve_ivp", y0)
    first, last = (un.asarray(t, widest_real()) for t in t_span)

    def slope(t: Tensor, y: Tensor) -> Any:
        return fun(t, y[:, None] if vectorized else y, *(() if args is None else args))

    settings = {name: x for name, x in options.items() if name not in _ABOUT_THE_JACOBIAN}
    stepper_for = partial(_stepper, "solve_ivp", slope, (first, last), y, method, settings)
    if t_eval is None:
        times, rows, end = _at_steps(stepper_for(is_dense=False))
    else:
        times = un.asarray(t_eval, first.dtype)
        times, rows, end = _at_times("solve_ivp", stepper_for(is_dense=True), times)
    sol = partial(_anywhere, stepper_for) if dense_output else None
    if is_known(end.has_failed):
        status = -int(end.has_failed)
        return OdeResult(times, rows.T, sol, not status, status, _MESSAGES[status], int(end.calls))
    status_found = -un.astype(end.has_failed, un.int64)
    return OdeResult(times, rows.T, sol, ~end.has_failed, status_found, "See `status`.", end.calls)


def odeint(
    func: Callable[..., Any],
    y0: TensorLike,
    t: TensorLike,
    args: Any = (),
    Dfun: Any = None,
    col_deriv: int = 0,
    full_output: int = 0,
    ml: Any = None,
    mu: Any = None,
    rtol: TensorLike = None,
    atol: TensorLike = None,
    tcrit: Any = None,
    h0: float = 0.0,
    hmax: float = 0.0,
    hmin: float = 0.0,
    ixpr: int = 0,
    mxstep: int = 0,
    mxhnil: int = 0,
    mxordn: int = 12,
    mxords: int = 5,
    printmessg: int = 0,
    tfirst: bool = False,
) -> Tensor:
    """Return a row for each time of the solution of `y' = func(y, t)`, stiff or not, or raise."""
    refuse_options("odeint", full_output=bool(full_output), tcrit=tcrit, hmin=bool(hmin))
    y, times = _first_state("odeint", un.reshape(y0, (-1,))), un.asarray(t, widest_real())
    if times.ndim != 1 or not times.size:
        raise ShapeError(f"odeint: expected a vector of times; got the shape {times.shape}.")

    def slope(t: Tensor, y: Tensor) -> Any:
        return func(t, y, *args) if tfirst else func(y, t, *args)

    tolerances = {"rtol": rtol, "atol": atol}
    settings = {name: _ODEINT_TOLERANCE if x is None else x for name, x in tolerances.items()}
    settings |= {"first_step": abs(h0) or None, "max_step": hmax or np.inf}
    span = times[0], times[-1]
    stepper = _stepper("odeint", slope, span, y, "LSODA", settings, is_dense=True)
    _, rows, end = _at_times("odeint", stepper, times, lands=True)
    ensure(~end.has_failed, f"odeint: {_MESSAGES[-1]} The solution may blow up, or be NaN.")
    return rows


def _first_state(name: str, y0: TensorLike) -> Tensor:
    y = un.asarray(y0)
    if y.ndim != 1 or not y.size:
        raise ShapeError(f"{name}: expected a vector as the first state; got the shape {y.shape}.")
    return un.astype(y, un.result_type(y.dtype, widest_real()))


def _stepper(
    name: str,
    fn: Callable[[Tensor, Tensor], Any],
    span: tuple[Tensor, Tensor],
    y: Tensor,
    method: Any,
    settings: dict[str, Any],
    *,
    is_dense: bool,
) -> Stepper:
    defaults = {"rtol": 1e-3, "atol": 1e-6, "first_step": None, "max_step": np.inf}
    for option in settings.keys() - defaults:
        lacks(name, f"the option `{option}`")
    rtol, atol, first_step, max_step = (
        None if x is None else un.stop_gradient(un.asarray(x, span[0].dtype))
        for x in (defaults | settings).values()
    )
    assert rtol is not None and atol is not None and max_step is not None  # noqa: PT018
    is_valid = un.all(atol >= 0) & (max_step > 0) & (first_step is None or first_step > 0)
    ensure(is_valid, f"{name}: steps must be positive, and `atol` cannot be negative.")

    def slope(t: Tensor, state: Tensor) -> Tensor:
        found = un.asarray(fn(as_scalar(t.copy()), state.copy()))
        if found.size not in (1, y.size):
            raise ShapeError(f"{name}: expected {y.size} derivatives; got the shape {found.shape}.")
        return un.broadcast_to(un.astype(un.reshape(found, (-1,)), y.dtype), y.shape)

    problem = Problem(slope, un.maximum(rtol, 100 * un.finfo(rtol.dtype).eps), atol, is_dense)
    return Stepper(problem, _methods(name, method, y), span, y, first_step, max_step)


def _methods(name: str, method: Any, y: Tensor) -> list[Explicit | Radau]:
    is_scipys = getattr(method, "__module__", "").startswith("scipy.")
    method = method.__name__ if is_scipys else method
    if method in ("RK23", "RK45", "DOP853"):
        return [Explicit(method)]
    if method not in ("Radau", "BDF", "LSODA") or y.dtype.kind == "c":
        lacks(name, f"method={method!r}" + " for complex numbers" * (y.dtype.kind == "c"))
    return [Explicit("RK45"), Radau()] if method == "LSODA" else [Radau()]


def _at_steps(stepper: Stepper) -> tuple[Tensor, Tensor, State]:
    """Return the times and the states after all steps, if they can be counted, or else the last."""

    def goes_on(state: State) -> Tensor:
        return stepper.is_short_of(state, stepper.end) & ~state.has_failed

    state = stepper.first
    kept = [(state.t, state.y)]
    while (is_at_hand := all(map(is_known, state))) and goes_on(state):
        state = stepper.advance(state)
        if is_known(state.was_rejected) and not state.was_rejected:
            kept.append((state.t, state.y))
    if not is_at_hand:
        state = un.while_loop(goes_on, stepper.advance, state)
        kept.append((state.t, un.where(state.has_failed, un.nan, state.y)))
    times, rows = map(un.stack, zip(*kept, strict=True))
    return times, rows, state


def _at_times(
    name: str, stepper: Stepper, times: Tensor, *, lands: bool = False
) -> tuple[Tensor, Tensor, State]:
    """One loop: each round takes a step if it must, and then tries to fill the next row.

    If a step `lands` on each time, derivatives in the times are better than an interpolant's.
    """
    if times.ndim != 1:
        raise ShapeError(f"{name}: expected a vector of times; got the shape {times.shape}.")
    first = stepper.first
    marks = un.concat([first.t[None], times, stepper.end[None]])
    is_ordered = stepper.direction * un.diff(marks) >= 0
    ensure(un.all(is_ordered), f"{name}: the times must be in order, and within the interval.")
    count = times.shape[0]

    def fill(loop: tuple[State, Tensor, Tensor]) -> tuple[State, Tensor, Tensor]:
        state, index, rows = loop
        t = marks[index + 1]
        advance = partial(stepper.advance, stop=t if lands else None)
        state = un.cond(stepper.is_short_of(state, t), advance, lambda x: x, state)
        rows[index] = state.at(t)
        return state, un.where(stepper.is_short_of(state, t), index, index + 1), rows

    # The last row is for the end of the interval, which SciPy also goes on to.
    start = first, un.asarray(0), un.zeros((count + 1, first.y.size), first.y.dtype)
    end, filled, rows = un.while_loop(lambda x: (x[1] <= count) & ~x[0].has_failed, fill, start)
    if is_known(filled):
        return times[: int(filled)], rows[: min(int(filled), count)], end
    return times, un.where(un.arange(count)[:, None] < filled, rows[:count], un.nan), end


def _anywhere(stepper_for: Callable[..., Stepper], t: TensorLike) -> Tensor:
    """The dense output. It solves again, with the same steps, since compiled code keeps none."""
    stepper = stepper_for(is_dense=True)
    times = un.asarray(t, stepper.end.dtype)
    flat = un.reshape(times, (-1,))
    order = un.argsort(stepper.direction * flat)
    _, rows, end = _at_times("solve_ivp", stepper, flat[order])
    ensure(~end.has_failed, f"solve_ivp: {_MESSAGES[-1]}")
    return un.reshape(rows[un.argsort(order)].T, (-1, *times.shape))
