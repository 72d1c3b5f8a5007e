"""What elementwise functions share: SciPy's promotion, and ops that are given by their slopes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import scipy.special

import unified as un
from unified._autodiff.registry import Backward, ForwardOperation
from unified._errors import DTypeError, MissingGradientError
from unified._interface.floats import widest_real, within_default
from unified._interface.spec import TensorSpec
from unified._numpy.table import SCIPY_UFUNCS
from unified._numpy.ufunc_methods import loop_dtypes
from unified._scipy.host import scipy_op
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import operand, widened
from unified._tensor.tensor import Tensor, TensorLike
from unified.extend import times_slope

# From the output, the inputs and the attributes to the derivative in one input, of each output.
# A string stands for a derivative that we lack, and says which.
Slope: TypeAlias = Callable[..., Any] | str

_OPS: dict[str, Callable[..., Any]] = {}


def define(name: str, *slopes: Slope, kernel: Callable[..., Any] | None = None) -> None:
    """Define an elementwise op, with one slope per input. By default it runs SciPy's ufunc."""
    outputs = 1 if kernel else _theirs(name).nout
    _OPS[name] = scipy_op(
        f"special.{name}",
        partial(_in_result_dtype, kernel or _theirs(name)),
        partial(_rule, name, slopes),
        partial(_infer, outputs),
        takes_batches=True,
    )


def run(name: str, /, *inputs: Tensor, **attrs: Any) -> Any:
    """Run an op that `define` has made. The inputs broadcast, but are not promoted."""
    if len({x.shape for x in inputs}) > 1:
        inputs = tuple(un.broadcast_arrays(*inputs))
    return _OPS[name](*inputs, **attrs)


def ufunc(
    name: str, *args: TensorLike, using: Callable[..., Tensor] | None = None, like: str = ""
) -> Tensor:
    """Run the op of a name, or `using`, in double precision.

    The dtypes are those of SciPy's ufunc of that name, or of the one that it is `like`.
    """
    inputs, dtype = _promoted(name, args, like)
    return un.asarray((using or partial(run, name))(*map(_wide, inputs)), dtype)


def composed(name: str, *args: TensorLike) -> Tensor:
    """Run what SciPy's ufunc runs for a tensor, or for complex numbers the op of its name."""
    inputs, dtype = _promoted(name, args)
    if dtype.kind == "c" and name in _OPS:
        return ufunc(name, *inputs)
    return un.asarray(SCIPY_UFUNCS[name](*inputs), dtype)


def ufunc_outputs(name: str, x: TensorLike) -> tuple[Tensor, ...]:
    """Like `ufunc`, for an op with several outputs."""
    (x,), dtype = _promoted(name, [x])
    return tuple([un.asarray(y, dtype) for y in run(name, _wide(x))])


def _promoted(
    name: str, args: Sequence[TensorLike], like: str = ""
) -> tuple[list[Tensor], np.dtype[Any]]:
    """Return the inputs as the loop of SciPy's ufunc takes them, and the dtype of its result."""
    operands = [operand(name, x) for x in args]
    try:
        dtypes = loop_dtypes(_theirs(like or name), operands, None, "same_kind")
    except DTypeError:
        if not like:
            raise
        raise DTypeError(f"{name}: expected real numbers; got complex ones.") from None
    inputs = [widened(un.asarray(x, dtype)) for x, dtype in zip(operands, dtypes, strict=False)]
    return inputs, dtypes[-1]


def _wide(x: Tensor) -> Tensor:
    """Return floats in the widest precision, since rules take differences; integers as they are."""
    return un.asarray(x, np.promote_types(x.dtype, widest_real())) if x.dtype.kind in "fc" else x


def run_in_double(
    name: str, using: Callable[..., Tensor], *args: TensorLike, takes_complex: bool = False
) -> Tensor:
    """Run `using` for a function of SciPy's that is no ufunc, and gives double precision."""
    operands = [operand(name, x) for x in args]
    inputs = [as_tensor(name, x, widest_real() if type(x) is float else None) for x in operands]
    if not takes_complex and any(x.dtype.kind == "c" for x in inputs):
        raise DTypeError(f"{name}: expected real numbers; got complex ones.")
    result = using(
        *[_wide(x) if x.dtype.kind == "c" else un.asarray(x, widest_real()) for x in inputs]
    )
    sources = [x.dtype for x in operands if isinstance(x, Tensor) and not x._is_weak]
    return un.asarray(result, within_default(result.dtype, *sources))


def _theirs(name: str) -> np.ufunc:
    found = getattr(scipy.special, name)
    theirs: np.ufunc = getattr(found, "__wrapped__", found)  # as under SCIPY_ARRAY_API
    return theirs


def _result_dtype(inputs: Sequence[Any]) -> np.dtype[Any]:
    return np.result_type(*[x.dtype for x in inputs if x.dtype.kind in "fc"])


def _in_result_dtype(kernel: Callable[..., Any], *arrays: Any, **attrs: Any) -> Any:
    result, dtype = kernel(*arrays, **attrs), _result_dtype(arrays)
    return tuple(np.asarray(result, dtype)) if type(result) is tuple else np.asarray(result, dtype)


def _infer(outputs: int, *inputs: TensorSpec, **attrs: Any) -> Any:
    spec = TensorSpec(inputs[0].shape, _result_dtype(inputs))
    return spec if outputs == 1 else (spec,) * outputs


def _rule(name: str, slopes: tuple[Slope, ...], op: ForwardOperation) -> Backward:
    inputs, outputs, attrs, skipped = op.inputs, op.outputs, op.attrs, op.skip_input_indices

    def gradient(index: int, gs: tuple[Tensor, ...]) -> Tensor:
        slope = slopes[index]
        if isinstance(slope, str):
            raise lacking_derivative(name, f"in {slope}")
        if len(outputs) == 1:
            total = times_slope(gs[0], slope(outputs[0], *inputs, **attrs))
        else:
            first, *rest = map(times_slope, gs, slope(outputs, *inputs, **attrs))
            total = sum(rest, first)
        return total if inputs[index].dtype.kind == "c" else un.real(total)

    return lambda *gs: [None if i in skipped else gradient(i, gs) for i in range(len(inputs))]


def lacking_derivative(name: str, which: str) -> MissingGradientError:
    """Return the error for a derivative that we lack."""
    return MissingGradientError(
        f"{name}: unified.scipy has no derivative {which}. If you do not need it, pass that "
        "argument through un.stop_gradient."
    )
