"""`np.vectorize`."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from unified._wrap_numpy.arrays import conversion, functions
from unified._wrap_numpy.control import loops


def vectorized(settings: np.vectorize, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call an `np.vectorize`, with a loop that rolls like any other. `fn` is its function."""
    if settings.signature is not None:
        return _in_numpy(settings, args, kwargs)
    given: dict[Any, Any] = dict(enumerate(args)) | kwargs
    mapped = {
        key: functions.call(np.asarray, x)
        for key, x in given.items()
        if key not in settings.excluded
    }
    shape = np.broadcast_shapes(*[x.shape for x in mapped.values()])
    if not prod(shape) or any(type(x) is np.ndarray for x in mapped.values()):  # such as strings
        return _in_numpy(settings, args, kwargs)
    columns = {key: np.broadcast_to(x, shape).ravel() for key, x in mapped.items()}

    def at_index(index: Any) -> tuple[Any, ...]:
        own = given | {key: x[index].item() for key, x in columns.items()}
        found = fn(*[own[i] for i in range(len(args))], **{key: own[key] for key in kwargs})
        return found if type(found) is tuple else (found,)

    firsts = at_index(0)
    dtypes = settings.otypes or [functions.call(np.asarray, x).dtype for x in firsts]
    outputs = [functions.call(np.zeros, prod(shape), dtype) for dtype in dtypes]
    if any(type(x) is np.ndarray for x in outputs):
        return _in_numpy(settings, args, kwargs)

    def step(index: Any) -> None:
        for output, value in zip(outputs, at_index(index), strict=True):
            output[index] = value

    loops.for_each(range(prod(shape)), step, None, lambda: (), lambda: ())
    results = tuple([x.reshape(shape) for x in outputs])
    return results[0] if len(results) == 1 else results


def _in_numpy(settings: np.vectorize, args: Any, kwargs: Any) -> Any:
    act = "np.vectorize with a signature, or with what is no number,"
    inputs, options = conversion.mapped(lambda x: x._needed(act), (args, kwargs))
    return conversion.result(settings(*inputs, **options))
