"""Moving data to and from PyTorch, which may write to any memory that it can reach."""

from importlib import import_module
from typing import Any

import numpy as np

from unified._errors import BackendError
from unified._interface.dlpack import array_from, capsule_of
from unified._interface.dtypes import Array, DType, as_dtype


def import_torch(op: str) -> Any:
    """Return PyTorch, or raise an error that says how to get it."""
    try:
        return import_module("torch")
    except ImportError as error:
        raise BackendError(f"{op}: it needs PyTorch. Run: pip install torch") from error


def given_to_torch(array: Array) -> Any:
    """Return a PyTorch tensor in the memory of an array that nothing else will use."""
    return import_module("torch").from_dlpack(capsule_of(array))


def copied_to_torch(array: Array) -> Any:
    """Return a PyTorch tensor with a copy of an array."""
    return given_to_torch(np.array(array, order="C"))


def exportable(tensor: Any) -> Any:
    """Return a PyTorch tensor in the same memory if that can be, in a form that DLPack takes."""
    dense = tensor.detach().to_dense().resolve_conj().resolve_neg()
    # Forward mode gives zeros that have no memory.
    return dense if dense.data_ptr() else dense.new_zeros(dense.shape)


def host_values(tensor: Any) -> Array:
    """Return the values of a PyTorch tensor, in the same memory if that can be."""
    return array_from(exportable(tensor).cpu())


def dtype_of(op: str, tensor: Any) -> DType:
    """Return our dtype for that of a PyTorch tensor."""
    return as_dtype(op, str(tensor.dtype).removeprefix("torch."))
