"""`grad`, `value_and_grad` and `vjp`, and the parts that the other transforms share with them."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from unified._autodiff.runs import Run
from unified._errors import ArgumentError, GradientError, check_functions
from unified._interface.dtypes import kind
from unified._interface.spec import describe
from unified._tensor.tensor import Tensor

Argnums = int | Sequence[int]


def value_and_grad(
    fn: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Return a function that gives the scalar `fn(*args)`, and its gradient for `args[argnums]`.

    Those arguments are trees of floats, and several `argnums` give a tuple. With `has_aux`, `fn`
    returns `(scalar, aux)`, and so the result is `((scalar, aux), gradient)`.
    """
    return _value_and_grad("value_and_grad", fn, argnums, has_aux)


def grad(fn: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """Return a function that gives the gradient alone, or `(gradient, aux)` with `has_aux`."""
    both = _value_and_grad("grad", fn, argnums, has_aux)

    @named_after(fn)
    def gradient_of_fn(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return gradient_of_fn


def vjp(fn: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `fn(*primals)`, and a function from its cotangent to a tuple of the primals'.

    That function can be called many times. With `has_aux`, the `aux` that `fn` returns comes third.
    """
    run = Run("vjp", fn, primals, {}, range(len(primals)), has_aux)

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        return run.pull_back(cotangent, keep=True)

    output, aux = run.take_results()
    return (output, pullback, aux) if has_aux else (output, pullback)


def _value_and_grad(
    op: str, fn: Callable[..., Any], argnums: Argnums, has_aux: bool
) -> Callable[..., tuple[Any, Any]]:
    numbers = checked_argnums(op, fn, argnums)

    @named_after(fn)
    def value_and_gradient_of_fn(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        run = Run(op, fn, args, kwargs, positions_of(op, numbers, len(args)), has_aux)
        value, aux = run.take_results()
        if not isinstance(value, Tensor) or value.shape or kind(value.dtype) != "f":
            got = describe(value) if isinstance(value, Tensor) else type(value).__name__
            raise GradientError(
                f"{op}: the function must return a float scalar; got {got}. Sum it, take its real "
                "part, use un.vjp, or pass has_aux=True if it returns more."
            )
        gradients = run.pull_back(None, keep=False)
        output = (value, aux) if has_aux else value
        return output, gradients[0] if type(argnums) is int else gradients

    return value_and_gradient_of_fn


def checked_argnums(op: str, fn: Any, argnums: Any) -> tuple[int, ...]:
    """Return the numbers of the arguments for which a function is to be differentiated."""
    check_functions(op, fn)
    numbers = tuple(argnums) if isinstance(argnums, tuple | list | range) else (argnums,)
    if not all(type(number) is int for number in numbers):
        raise ArgumentError(
            f"{op}: expected an int or a sequence of ints as argnums; got {argnums!r}."
        )
    return numbers


def positions_of(op: str, numbers: Sequence[Any], count: int) -> list[int]:
    """Return argument numbers counted from the front, for a call with `count` arguments."""
    if not all(-count <= number < count for number in numbers):
        raise GradientError(
            f"{op}: argnums is {list(numbers)}, and the call has {count} positional arguments. "
            "Pass what is differentiated by position."
        )
    positions = [number % count for number in numbers]
    if len(set(positions)) < len(positions):
        raise GradientError(f"{op}: argnums names an argument twice: {list(numbers)}.")
    return positions


def named_after(fn: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a transformed function the name and parameters of `fn`, and none of its state."""
    return wraps(fn, updated=())
