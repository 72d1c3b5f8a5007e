"""Plans: deciding once per signature which ops a function of the namespace runs.

Most of the time of `x[1:3]` or `einsum` on small tensors would go into checking arguments, working
out shapes and promoting dtypes. All that depends only on the *signature* of the call: the shapes
and dtypes of its tensors, and the values of its other arguments. So once a signature has repeated,
`making.py` finds the ops by a dry run, and later calls only run those. Ops on small constants
are run once, when the plan is made.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from unified._tensor.plans.following import call_planned

AnyFunction = TypeVar("AnyFunction", bound=Callable[..., Any])


def planned(fn: AnyFunction) -> AnyFunction:
    """Give plans to a function that does nothing but run built-in ops on its arguments."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return call_planned(fn, args, kwargs)

    return cast(AnyFunction, wraps(fn)(call))
