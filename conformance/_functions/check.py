"""`check_function`, and the checks of its arguments."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import unified as un
from unified._interface.dtypes import DType, as_dtype

from .. import _tolerances as tolerances
from .._check_gradients import require_order
from .._compare import Backends, contexts_of, reference_backend
from .._report import Report
from .._suite import DEFAULT_EXAMPLES
from .domain import domains_of
from .run import OP, Run
from .signature import Signature
from .subject import Subject


def check_function(
    fn: Callable[..., Any],
    signature: str,
    *,
    reference: Callable[..., Any] | None = None,
    domain: Any = None,
    dtypes: Any = ("float32", "float64"),
    order: int = 1,
    backends: Backends = None,
    examples: int | None = None,
    seed: int = 0,
) -> Report:
    """Check the values of `fn`, and its derivatives up to `order`, on inputs that it draws itself.

    `signature` is a gufunc's, such as "(m,k),(k)->(m)", or "(),()->()" for elementwise; leading
    axes broadcast. `reference` gives the right values for NumPy arrays that have no leading axes.
    `domain` is an open interval `(low, high)`, or a list with one per input. `examples` random
    calls are added to a fixed plan. It raises `Mismatch`, with a small example that runs. Kinks,
    poles and inputs for which the function has no value are not judged.
    """
    parsed = Signature.parse(OP, signature)
    _require_function("fn", fn, len(parsed.inputs))
    if reference is not None:
        _require_function("reference", reference, len(parsed.inputs))
    require_order(OP, order)
    count = DEFAULT_EXAMPLES if examples is None else examples
    for name, number in (("examples", count), ("seed", seed)):
        if type(number) is not int or number < 0:
            raise un.ArgumentError(
                f"{OP}: expected a whole number, 0 or more, as {name}; got {number!r}."
            )
    subject = Subject(fn, domains_of(OP, domain, len(parsed.inputs)), reference_backend())
    run = Run(subject, parsed, reference, contexts_of(OP, backends), order, count, seed)
    chosen, report = _dtypes(dtypes), Report()
    with tolerances.silence():
        warnings.filterwarnings("ignore", ".* has been traced")  # many shapes are tried on purpose
        for dtype in chosen:
            # What depends on shapes alone is tried in the widest dtype of each kind.
            is_widest = dtype == next(x for x in chosen if (x.kind == "c") == (dtype.kind == "c"))
            report.results += run.results(dtype, is_widest)
    if not report.counts["passed"]:
        raise un.DTypeError(
            f"{OP}: no backend has any of the dtypes {', '.join(map(str, chosen))}."
        )
    return report


def _require_function(name: str, fn: Any, count: int) -> None:
    if not callable(fn):
        raise un.ArgumentError(f"{OP}: expected a function as {name}; got {fn!r:.60}.")
    try:
        inspect.signature(fn, follow_wrapped=False).bind(*range(count))
    except ValueError:  # it is written in C, and does not say
        return
    except TypeError as error:
        raise un.ArgumentError(
            f"{OP}: the signature has {count} input(s), which {name} does not take: {error}."
        ) from None


def _dtypes(given: Any) -> list[DType]:
    """Return the dtypes, the most precise first."""
    names = given if isinstance(given, list | tuple | set | frozenset) else [given]
    dtypes = list(dict.fromkeys(as_dtype(OP, name) for name in names))
    if not dtypes or un.bool in dtypes:
        raise un.DTypeError(f"{OP}: expected one or more dtypes of numbers; got {given!r}.")
    return sorted(dtypes, key=lambda x: (tolerances.epsilon(x) or 1, x.name))
