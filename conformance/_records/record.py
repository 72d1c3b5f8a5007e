"""What the suite knows about an op."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from unified._interface.dtypes import Array, DType
from unified._interface.spec import describe

from .._dtypes import ALL, widest
from .._literals import literal
from .._tolerances import Rounding, silence

RECORDS: dict[str, Record] = {}
LONG = 66_001  # odd, and past what an index of 16 bits can reach


class Example:
    """One call. The arrays among `args` become tensors; all else is passed as it is."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.args = args
        self.kwargs = kwargs

    @property
    def arrays(self) -> list[Array]:
        """The arguments that are arrays."""
        return [arg for arg in self.args if isinstance(arg, np.ndarray)]

    @property
    def signature(self) -> str:
        """All but the values of the arrays: what a compiler sees."""
        return repr(self.call(lambda *args, **kwargs: (args, kwargs), map(describe, self.arrays)))

    def call(self, fn: Callable[..., Any], arrays: Iterable[Any]) -> Any:
        """Call `fn` with `arrays` in place of the example's own."""
        given = iter(arrays)
        return fn(
            *[next(given) if isinstance(x, np.ndarray) else x for x in self.args], **self.kwargs
        )

    def with_arrays(self, arrays: Iterable[Array]) -> Example:
        """Return the same call on other arrays."""
        example: Example = self.call(Example, arrays)
        return example

    def __repr__(self) -> str:
        keywords = [f"{name}={literal(value, short=True)}" for name, value in self.kwargs.items()]
        return f"({', '.join([*[literal(x, short=True) for x in self.args], *keywords])})"


def picking(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that gives the one of `fn`'s results that its keyword `part` names."""
    return lambda *args, part=0, **kwargs: fn(*args, **kwargs)[part]


class Source:
    """Where a record's `sample` gets its choices: from Hypothesis, or from a fixed plan.

    So a record describes its valid calls once, and the suite can both search among them at random,
    and be sure of covering every dtype, every kind of shape, and the special values.
    """

    dtype: DType

    def choice(self, options: Sequence[Any]) -> Any:
        """Return one of the options. The first is the simplest."""
        raise NotImplementedError

    def shape(self, min_ndim: int = 0, *, empty: bool = True) -> tuple[int, ...]:
        """Return a shape with at least `min_ndim` axes; unless `empty`, none has size 0."""
        raise NotImplementedError

    def array(self, shape: tuple[int, ...], dtype: DType | None = None) -> Array:
        """Return an array, by default of the source's dtype."""
        raise NotImplementedError

    def integers(self, shape: tuple[int, ...], low: int, high: int) -> Array:
        """Return int64 values with `low <= value < high`."""
        raise NotImplementedError

    def broadcastable(self, shape: tuple[int, ...], count: int) -> list[tuple[int, ...]]:
        """Return `count` shapes that broadcast together."""
        smaller = [shape, shape[1:], (*shape[:-1], 1)[: len(shape)], ()]
        columns = tuple(1 if axis < len(shape) - 1 else n for axis, n in enumerate(shape))
        patterns = [(0, 0, 0), (0, 1, 2), (2, 4, 0), (3, 0, 3), (0, 3, 1), (1, 2, 0)]
        return [[*smaller, columns][kind] for kind in self.choice(patterns)[:count]]

    def axis(self, ndim: int) -> int:
        """Return one axis, counted from either end."""
        axis: int = self.choice([*range(-1, -ndim - 1, -1), *range(ndim)])
        return axis

    def axes(self, ndim: int) -> int | tuple[int, ...] | None:
        """Return what a reduction takes as `axis`."""
        options = (
            [None, -1, 0, (0, -1), (), 1] if ndim > 1 else [None, -1, ()] if ndim else [None, ()]
        )
        axes: int | tuple[int, ...] | None = self.choice(options)
        return axes


@dataclass(frozen=True)
class Record:
    """An op's reference, its valid and invalid inputs, and where it is smooth."""

    name: str
    function: Callable[..., Any]  # ours
    reference: Callable[..., Any]  # NumPy or SciPy, called directly
    sample: Callable[[Source], Example]
    rounding: Rounding = Rounding.NONE
    dtypes: Sequence[DType] = ALL
    invalid: Sequence[tuple[Example, type[Exception]]] = ()
    # Calls that are always tried, beside those that `sample` makes.
    always: Sequence[Example] = ()
    # Makes calls that are long in ways that `sample` never is, from a source of arrays.
    long_calls: Callable[[Source], Iterable[Example]] = field(default=lambda source: ())
    # The dtype that the kernel takes, if floats are converted first. Cases on views use it, since
    # converting would copy the view.
    kernel_dtype: DType | None = None
    # Moves float inputs into the domain where the op is smooth. They arrive distinct, between 0.3
    # and 2 in magnitude, and clear of whole numbers. None: the op has no gradient to check.
    smooth: Callable[..., Sequence[Array]] | None = field(default=lambda *arrays: arrays)
    # Replaces `sample` where gradients are checked, if few of its calls have one.
    smooth_sample: Callable[[Source], Example] | None = None
    # Calls at which it is smooth for a reason that `sample` misses, such as a repeated eigenvalue.
    also_smooth: Sequence[Example] = ()
    # A formula for the gradient of each array from that of the result. It must also hold at ties,
    # in the tails and at special values, and masks the elements that no convention settles. Without
    # a formula, a smooth op is taken to be linear in each input, unless `is_linear` denies it.
    gradient: Callable[..., Sequence[Any]] | None = None
    is_linear: bool = True
    # Whether a zero in the result has the reference's sign; "untied": if no input has the other.
    keeps_zero_signs: bool | Literal["untied"] = True
    # Whether a zero gradient stays zero whatever the inputs, infinities and NaN included.
    zero_beats_nan: bool = True
    # Whether it multiplies its inputs, so that the gradient of each depends on the others.
    is_product: bool = False
    is_elementwise: bool = False
    # False where the shape of the result depends on values, so that tracing must refuse the op.
    can_trace: bool = True
    # Whether the reference takes bfloat16 itself. Otherwise it gets float32, and is rounded.
    knows_bfloat16: bool = False
    # By how much the op magnifies rounding, for each element of the result or for all; from the
    # arrays of a call, in 64 bits. The tolerance is multiplied by it.
    condition: Callable[..., Any] | None = None
    # For a primitive whose outputs are not unique, such as eigenvectors: what two right kernels
    # must agree on, from their outputs.
    invariants: Callable[..., Sequence[Array]] | None = None

    def settles_zero_signs(self, example: Example) -> bool:
        """Tell whether the signs of zeros in the result for `example` are to be compared."""
        if self.keeps_zero_signs != "untied":
            return bool(self.keeps_zero_signs)
        arrays = [widest(np.asarray(arg)).real for arg in example.args if arg is not None]
        return len({bool(sign) for x in arrays for sign in np.signbit(x[x == 0])}) < 2

    def magnified(self, tolerance: Array, arrays: Sequence[Array]) -> Array:
        """Return a tolerance for the op's result, times its condition at `arrays`."""
        if self.condition is None or not np.any(tolerance):
            return tolerance
        with silence():
            return np.asarray(tolerance * np.fmax(self.condition(*map(widest, arrays)), 1))

    def __post_init__(self) -> None:
        RECORDS[self.name] = self
