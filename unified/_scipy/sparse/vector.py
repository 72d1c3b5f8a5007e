"""What is left of a sparse array after indexing one axis by an int."""

from dataclasses import dataclass
from typing import Any

import unified as un
from unified._tensor.tensor import Tensor


@dataclass(eq=False)
class SparseVector:
    """A row or a column, which can be made dense, summed, indexed and multiplied with `@`."""

    _row: Any  # a sparse array of the shape (1, n)

    __array_ufunc__ = None
    ndim = 1

    @property
    def shape(self) -> tuple[int]:
        """The length, in a tuple."""
        return (self._row.shape[1],)

    @property
    def dtype(self) -> Any:
        """The dtype of the values."""
        return self._row.dtype

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return int(self._row.nnz)

    @property
    def data(self) -> Tensor:
        """The stored values."""
        return un.asarray(self._row.data)

    def toarray(self) -> Tensor:
        """Return the dense vector."""
        return un.reshape(self._row.toarray(), self.shape)

    todense = toarray

    def sum(self) -> Tensor:
        """Return the sum of the elements."""
        return un.sum(self.data)

    def __getitem__(self, key: Any) -> Any:
        return self._row[0, key]

    def __matmul__(self, other: Any) -> Any:
        return (self._row @ (other.toarray() if isinstance(other, SparseVector) else other))[0]

    dot = __matmul__

    def __rmatmul__(self, other: Any) -> Any:
        return (other @ self._row.T)[..., 0]
