"""The methods and attributes that tensors share with NumPy's arrays, with NumPy's signatures."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from unified._tensor.operators import Operators
from unified._tensor.plans import planned
from unified._upward import namespace as un

if TYPE_CHECKING:
    from unified._interface.dtypes import Array
    from unified._tensor.tensor import Tensor, TensorLike


def _as_slice(tensor: Tensor) -> Tensor:
    tensor._is_slice = True
    return tensor


def _method(function: Callable[..., Any], result: str) -> Callable[..., Tensor]:
    """Return a method that passes its arguments on to one of NumPy's functions."""

    def method(self: ArrayMethods, *args: Any, **kwargs: Any) -> Tensor:
        return self._call(function, *args, **kwargs)

    method.__name__ = function.__name__
    method.__doc__ = f"Return {result}, as `numpy.{function.__name__}` does."
    return planned(method)


class ArrayMethods(Operators):
    """Each method is the NumPy function of its name, which hands the call back to us.

    The commonest go straight to our op where they can, which is quicker and loads nothing.
    """

    __slots__ = ()

    @property
    def real(self) -> Tensor:
        """The real part. It is no view, so assigning into it raises."""
        return _as_slice(un.real(self))

    @property
    def imag(self) -> Tensor:
        """The imaginary part, which for real numbers is 0."""
        return _as_slice(un.imag(self))

    @property
    def flat(self) -> Tensor:
        """The elements as a vector. It is no view, so assigning into it raises."""
        return _as_slice(self.ravel())

    @property
    def itemsize(self) -> int:
        """The number of bytes in an element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The number of bytes in all elements."""
        count: int = math.prod(self.shape)
        return count * self.dtype.itemsize

    def to_numpy(self) -> Array:
        """Return `np.asarray(self)`. Without it, matplotlib takes a matrix for a list of rows."""
        return np.asarray(self)

    @planned
    def astype(
        self,
        dtype: Any,
        order: str = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Tensor:
        """Return the values converted to `dtype`; see `un.astype`."""
        if casting != "unsafe" and not np.can_cast(self.dtype, dtype, casting):
            raise un.DTypeError(
                f"astype: casting={casting!r} forbids going from {self.dtype} to {np.dtype(dtype)}."
            )
        return un.astype(self, dtype, copy=copy)

    @planned
    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Tensor:
        """Return the elements in a new shape, given as one sequence or as several sizes."""
        sizes = shape[0] if len(shape) == 1 else shape
        return un.reshape(self, sizes) if order == "C" else self._call(np.reshape, sizes, order)

    @planned
    def transpose(self, *axes: Any) -> Tensor:
        """Return the tensor with its axes in the given order, or reversed."""
        return un.permute_dims(self, axes[0] if len(axes) == 1 else axes or None)

    @planned
    def ravel(self, order: str = "C") -> Tensor:
        """Return the elements as a vector of their own, in row-major order unless "F"."""
        return self._call(np.ravel, order)

    @planned
    def flatten(self, order: str = "C") -> Tensor:
        """Return a copy of the elements as a vector, in row-major order unless "F"."""
        return self._call(np.ravel, order).copy()

    @planned
    def squeeze(self, axis: Any = None) -> Tensor:
        """Return the tensor without some, or all, of its axes of size 1."""
        return un.squeeze(self, axis)

    def conj(self) -> Tensor:
        """Return the complex conjugate."""
        return un.conj(self) if self.dtype.kind == "c" else un.asarray(self, copy=True)

    conjugate = conj

    def nonzero(self) -> tuple[Tensor, ...]:
        """Return the indices of the elements that are not 0; see `un.nonzero`."""
        return un.nonzero(self)

    @planned
    def sum(
        self,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        **options: Any,
    ) -> Tensor:
        """Return the sum over `axis`; the options are `initial` and `where`."""
        if out is None and not options:
            return un.sum(self, axis, dtype=dtype, keepdims=keepdims)
        return self._call(np.sum, axis, dtype, out, keepdims, **options)

    @planned
    def mean(
        self,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        **options: Any,
    ) -> Tensor:
        """Return the mean over `axis`; the option is `where`."""
        if dtype is None and out is None and not options:
            return un.mean(self, axis, keepdims=keepdims)
        return self._call(np.mean, axis, dtype, out, keepdims, **options)

    @planned
    def max(
        self, axis: Any = None, out: Any = None, keepdims: bool = False, **options: Any
    ) -> Tensor:
        """Return the greatest element along `axis`; the options are `initial` and `where`."""
        if out is None and not options:
            return un.max(self, axis, keepdims=keepdims)
        return self._call(np.max, axis, out, keepdims, **options)

    @planned
    def min(
        self, axis: Any = None, out: Any = None, keepdims: bool = False, **options: Any
    ) -> Tensor:
        """Return the least element along `axis`; the options are `initial` and `where`."""
        if out is None and not options:
            return un.min(self, axis, keepdims=keepdims)
        return self._call(np.min, axis, out, keepdims, **options)

    prod = _method(np.prod, "the product over `axis`")
    std = _method(np.std, "the standard deviation over `axis`")
    var = _method(np.var, "the variance over `axis`")
    any = _method(np.any, "whether any element along `axis` is true")
    all = _method(np.all, "whether every element along `axis` is true")
    argmax = _method(np.argmax, "the index of the first greatest element")
    argmin = _method(np.argmin, "the index of the first least element")
    argsort = _method(np.argsort, "the indices that would sort the tensor")
    argpartition = _method(np.argpartition, "indices that would partition the tensor")
    searchsorted = _method(np.searchsorted, "where to insert values into this sorted vector")
    cumsum = _method(np.cumsum, "the running sums")
    cumprod = _method(np.cumprod, "the running products")

    @planned
    def clip(
        self, min: TensorLike = None, max: TensorLike = None, out: Any = None, **kwargs: Any
    ) -> Tensor:
        """Return the elements limited to a range, as `numpy.clip` does."""
        return self._call(np.clip, min, max, out, **kwargs)

    round = _method(np.round, "the elements rounded to some decimals")
    dot = _method(np.dot, "the dot product with another tensor")
    swapaxes = _method(np.swapaxes, "the tensor with two axes swapped")
    take = _method(np.take, "the elements at some indices")
    repeat = _method(np.repeat, "the tensor with each element repeated")
    diagonal = _method(np.diagonal, "a diagonal")
    trace = _method(np.trace, "the sum of a diagonal")

    def sort(self: Any, *args: Any, **kwargs: Any) -> None:
        """Sort in place; as with any item assignment, a slice refuses."""
        self[...] = self._call(np.sort, *args, **kwargs)

    def fill(self: Any, value: TensorLike) -> None:
        """Set every element in place; as with any item assignment, a slice refuses."""
        self[...] = value

    def __round__(self, ndigits: int | None = None) -> Tensor:
        return un.astype(un.round(self), un.int64) if ndigits is None else un.round(self, ndigits)

    def __divmod__(self, other: TensorLike) -> tuple[Tensor, Tensor]:
        return un.floor_divide(self, other), un.remainder(self, other)

    def __rdivmod__(self, other: TensorLike) -> tuple[Tensor, Tensor]:
        return un.floor_divide(other, self), un.remainder(other, self)

    def _call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Tensor:
        result: Tensor = function(self, *args, **kwargs)
        return result
