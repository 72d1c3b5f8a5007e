"""SciPy's sparse arrays and matrices, with a fixed pattern and values that are a tensor."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field
from typing import Any, ClassVar, NoReturn, Self

import scipy.sparse

import unified as un
from unified._errors import BoundsError, ShapeError
from unified._interface.dtypes import Array, DType
from unified._scipy.options import Partial, lacks, refuse_options
from unified._scipy.sparse import entries
from unified._scipy.sparse.entries import Entries
from unified._scipy.sparse.indexing import select
from unified._scipy.sparse.pattern import Pattern
from unified._scipy.sparse.products import times_dense
from unified._scipy.sparse.sources import from_dense, from_scipy, from_tuple
from unified._scipy.sparse.vector import SparseVector
from unified._tensor.conversion import as_tensor, is_python_scalar
from unified._tensor.tensor import Tensor


@dataclass(init=False, repr=False, eq=False)  # which makes it a tree, with `data` as its leaf
class Sparse(Partial):
    """What the six classes share."""

    data: Tensor
    _pattern: Pattern = field(metadata={"static": True})

    format: ClassVar[str]
    _is_matrix: ClassVar[bool] = False
    ndim: ClassVar[int] = 2
    __array_ufunc__: ClassVar[None] = None  # so that NumPy's operators defer to ours

    def __init__(
        self,
        arg1: Any,
        shape: Any = None,
        dtype: Any = None,
        copy: bool = False,
        *,
        maxprint: int | None = None,
    ) -> None:
        op = type(self).__name__
        if isinstance(arg1, tuple) and not isinstance(arg1, Entries):
            arg1 = from_tuple(op, self.format, arg1, shape)
        pattern, data = entries_of(op, arg1)
        if shape is not None and tuple(shape) != pattern.shape:
            raise ShapeError(f"{op}: expected a matrix of the shape {shape}; got {pattern.shape}.")
        data = un.asarray(data, dtype=dtype).copy()
        self._pattern, self.data = Entries(pattern, data).in_format(op, self.format)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "data":
            value = as_tensor("data", value)
            if value.shape != (self.nnz,):
                raise ShapeError(
                    f"data: expected the shape {(self.nnz,)}, a value for each entry of the fixed "
                    f"pattern; got {value.shape}."
                )
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        kind = f"{type(self).__name__} of {getattr(self.data, 'dtype', None)}"
        return f"<unified {kind} with {self.nnz} stored elements and shape {self.shape}>"

    @property
    def _entries(self) -> Entries:
        return Entries(self._pattern, as_tensor("data", self.data))

    def _like(self, found: Entries) -> Sparse:
        return from_entries(found, self._is_matrix)

    def _holding(self, data: Tensor) -> Sparse:
        return self._like(Entries(self._pattern, data))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self._pattern.shape

    @property
    def dtype(self) -> DType:
        """The dtype of the values."""
        return self.data.dtype

    @property
    def nnz(self) -> int:
        """The number of stored entries, zeros among them."""
        return len(self._pattern.row)

    size = nnz

    @property
    def T(self) -> Sparse:
        """The transpose."""
        return self._like(self._entries.transposed())

    @property
    def real(self) -> Sparse:
        """The real part."""
        return self._holding(un.real(self.data))

    @property
    def imag(self) -> Sparse:
        """The imaginary part."""
        return self._holding(un.imag(self.data))

    def transpose(self, axes: Any = None, copy: bool = False) -> Sparse:
        """Return the transpose."""
        if axes is not None and tuple(axes) != (1, 0):
            lacks("transpose", f"axes={axes}")
        return self.T

    def conj(self, copy: bool = True) -> Sparse:
        """Return the complex conjugate."""
        return self._holding(un.conj(self.data))

    conjugate = conj

    def copy(self) -> Sparse:
        """Return a matrix whose values can be changed without changing these."""
        return self._holding(self.data)

    def astype(self, dtype: Any, casting: str = "unsafe", copy: bool = True) -> Sparse:
        """Return the matrix with values of another dtype."""
        if casting != "unsafe":
            lacks("astype", f"casting={casting!r}")
        found = Entries(self._pattern, un.astype(self.data, dtype))
        return self._like(found if self.dtype == dtype else found.merged(self.format))

    def asformat(self, format: str | None, copy: bool = False) -> Sparse:
        """Return the matrix as "csr", "csc" or "coo"."""
        if format in (None, self.format) and not copy:
            return self
        return self._like(self._entries.in_format("asformat", format))

    def tocsr(self, copy: bool = False) -> Sparse:
        """Return the matrix stored by rows."""
        return self.asformat("csr", copy)

    def tocsc(self, copy: bool = False) -> Sparse:
        """Return the matrix stored by columns."""
        return self.asformat("csc", copy)

    def tocoo(self, copy: bool = False) -> Sparse:
        """Return the matrix as a list of entries."""
        return self.asformat("coo", copy)

    def sum_duplicates(self) -> None:
        """Sort the entries and sum those in one place, in place."""
        self._pattern, self.data = self._entries.merged(self.format)

    def toarray(self, order: str | None = None, out: None = None) -> Tensor:
        """Return the dense matrix, as a tensor."""
        refuse_options("toarray", out=out)
        return self._entries.dense()

    def todense(self, order: Any = None, out: Any = None) -> Tensor:
        """Like `toarray`. In a wrapped program it gives a matrix where SciPy's would."""
        return self.toarray(order, out)

    def diagonal(self, k: int = 0) -> Tensor:
        """Return the diagonal that lies `k` above the main one."""
        return self._entries.diagonal(operator.index(k))

    def trace(self, offset: int = 0) -> Tensor:
        """Return the sum of a diagonal."""
        return un.sum(self.diagonal(offset))

    def sum(self, axis: Any = None, dtype: Any = None, out: None = None) -> Tensor:
        """Return the sum of all elements, or along an axis, which a `*_matrix` keeps."""
        refuse_options("sum", out=out)
        if axis is None or axis in ((0, 1), (1, 0)):
            return un.sum(self.data, dtype=dtype)
        if axis not in (-2, -1, 0, 1):
            raise BoundsError(f"sum: expected None or an axis from -2 to 1; got {axis}.")
        widened = un.sum(self.data[:, None], axis=1, dtype=dtype)  # small ints would overflow
        sums = Entries(self._pattern, widened).sums(axis % 2)
        return un.expand_dims(sums, axis % 2) if self._is_matrix else sums

    def multiply(self, other: Any) -> Sparse:
        """Return the elementwise product with a scalar, or a dense or sparse array."""
        if issparse(other) and other.shape != self.shape and 1 in (1, *other.shape)[-2:]:
            other = other.toarray()
        if issparse(other):
            return self._like(
                entries.multiply("multiply", self._entries, entries_of("multiply", other))
            )
        return self._scaled("multiply", other)

    def _scaled(self, op: str, other: Any) -> Sparse:
        if _is_scalar(other):
            return self._holding(getattr(un, op)(self.data, other))
        factors = entries.at_places(op, self._pattern, as_tensor(op, other))
        return self._holding(getattr(un, op)(self.data, factors)).tocoo()

    def dot(self, other: Any) -> Any:
        """Return the matrix product, or the product with a scalar."""
        return self.multiply(other) if _is_scalar(other) else self @ other

    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, SparseVector):
            return NotImplemented
        if issparse(other):
            return self._like(entries.matmul(self._entries, entries_of("matmul", other)))
        x = as_tensor("matmul", other)
        entries.check_inner_sizes(self.shape, x.shape)
        return times_dense(self._entries, x)

    def __rmatmul__(self, other: Any) -> Any:
        if issparse(other):
            return as_sparse("matmul", other) @ self
        x = as_tensor("matmul", other)
        entries.check_inner_sizes(x.shape, self.shape)
        return times_dense(self._entries.transposed(), x.T).T

    def __mul__(self, other: Any) -> Any:
        return self.dot(other) if self._is_matrix else self.multiply(other)

    def __rmul__(self, other: Any) -> Any:
        if issparse(other):
            return as_sparse("multiply", other) * self
        if self._is_matrix and not _is_scalar(other):
            return self.__rmatmul__(other)
        return self.multiply(other)

    def __truediv__(self, other: Any) -> Sparse:
        if issparse(other):
            lacks("divide", "dividing by a sparse matrix")
        return self._scaled("divide", other)

    def __imul__(self, other: Any) -> Self:
        if not _is_scalar(other):
            return NotImplemented
        self.data *= other
        return self

    def __itruediv__(self, other: Any) -> Self:
        if not _is_scalar(other):
            return NotImplemented
        self.data /= other
        return self

    def __neg__(self) -> Sparse:
        return self._holding(-self.data)

    def __abs__(self) -> Sparse:
        pattern, data = self._entries.merged(self.format)
        return self._like(Entries(pattern, un.abs(data)))

    def __add__(self, other: Any) -> Any:
        if issparse(other):
            return self._like(entries.add("add", self._entries, entries_of("add", other)))
        if not _is_scalar(other):
            return self.toarray() + as_tensor("add", other)
        if isinstance(other, Tensor) or other != 0:  # Python's sum() starts from 0
            lacks("add", "adding a scalar to a sparse matrix, and nor does SciPy")
        return self.copy()

    def __radd__(self, other: Any) -> Any:
        return as_sparse("add", other) + self if issparse(other) else self + other

    def __sub__(self, other: Any) -> Any:
        if issparse(other):
            other = as_sparse("subtract", other)
            return self + -other._holding(
                un.astype(other.data, un.result_type(self.data, other.data))
            )
        if _is_scalar(other):
            return self + other
        return self.toarray() - as_tensor("subtract", other)

    def __rsub__(self, other: Any) -> Any:
        if issparse(other):
            return as_sparse("subtract", other) - self
        if _is_scalar(other):
            return -self + other
        return as_tensor("subtract", other) - self.toarray()

    def __getitem__(self, key: Any) -> Any:
        found, ndim = select(self._entries, key, self._is_matrix)
        if isinstance(found, Tensor):
            return found
        return SparseVector(self._like(found)) if ndim == 1 else self._like(found)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        lacks("sparse indexing", "assigning to elements: the pattern is fixed, so assign to `data`")

    def __eq__(self, other: object) -> NoReturn:
        lacks("==", "comparing sparse matrices")

    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        raise ShapeError("bool: a sparse matrix is neither true nor false. Test `A.nnz`.")


class _Compressed(Sparse):
    @property
    def indices(self) -> Array:
        """Each entry's column for "csr", or row for "csc", as a read-only NumPy array."""
        return self._pattern.col if self.format == "csr" else self._pattern.row

    @property
    def indptr(self) -> Array:
        """Where each row starts for "csr", or column for "csc", as a read-only NumPy array."""
        return self._pattern.indptr


class _Listed(Sparse):
    format = "coo"

    @property
    def row(self) -> Array:
        """Each entry's row, as a read-only NumPy array."""
        return self._pattern.row

    @property
    def col(self) -> Array:
        """Each entry's column, as a read-only NumPy array."""
        return self._pattern.col

    @property
    def coords(self) -> tuple[Array, Array]:
        """The rows and the columns."""
        return self.row, self.col


class csr_array(_Compressed):
    """A sparse array stored by rows, with a fixed pattern and differentiable `data`."""

    format = "csr"


class csc_array(_Compressed):
    """A sparse array stored by columns, with a fixed pattern and differentiable `data`."""

    format = "csc"


class coo_array(_Listed):
    """A sparse array as a list of entries, with a fixed pattern and differentiable `data`."""


class csr_matrix(_Compressed):
    """Like `csr_array`, but `*` is the matrix product, and indexing keeps both axes."""

    format, _is_matrix = "csr", True


class csc_matrix(_Compressed):
    """Like `csc_array`, but `*` is the matrix product, and indexing keeps both axes."""

    format, _is_matrix = "csc", True


class coo_matrix(_Listed):
    """Like `coo_array`, but `*` is the matrix product, and indexing keeps both axes."""

    _is_matrix = True


_CLASSES = {
    (kind.format, kind._is_matrix): kind
    for kind in (csr_array, csc_array, coo_array, csr_matrix, csc_matrix, coo_matrix)
}


def issparse(x: Any) -> bool:
    """Tell whether `x` is a sparse array or matrix, ours or SciPy's."""
    return isinstance(x, Sparse | SparseVector) or scipy.sparse.issparse(x)


def is_sparse_array(x: Any) -> bool:
    """Tell whether `x` is sparse, and no `*_matrix`."""
    return not x._is_matrix if isinstance(x, Sparse) else isinstance(x, scipy.sparse.sparray)


def from_entries(found: Entries, is_matrix: bool) -> Sparse:
    """Return an object of the class for the entries' format."""
    return _CLASSES[found.pattern.format, is_matrix](found)


def entries_of(op: str, matrix: Any) -> Entries:
    """Return the entries of a matrix: ours, SciPy's or a dense one."""
    if isinstance(matrix, Entries):
        return matrix
    if isinstance(matrix, Sparse):
        return matrix._entries
    return from_scipy(op, matrix) if issparse(matrix) else from_dense(op, matrix)


def as_sparse(op: str, matrix: Any) -> Sparse:
    """Return a sparse matrix, ours or SciPy's, as one of ours."""
    return from_entries(entries_of(op, matrix), not is_sparse_array(matrix))


def _is_scalar(value: Any) -> bool:
    return is_python_scalar(value) or getattr(value, "shape", None) == ()
