"""DLPack to and from NumPy, with bfloat16 too, which NumPy itself refuses.

Such data crosses as uint16, with the type code changed in the capsule.
"""

import ctypes
from typing import Any

import numpy as np

from unified._errors import DTypeError
from unified._interface.dtypes import Array, as_dtype, load_bfloat16

HOST = (1, 0)  # the device kDLCPU

_UNSIGNED, _BFLOAT = 1, 4
_IS_COPIED = 1 << 1


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _DLTensor),
    )


# Prototypes of our own: those of `ctypes.pythonapi` are shared with every other library.
_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _versioned(capsule: Any) -> _Versioned | None:
    """Return the content of a capsule of DLPack 1."""
    if not _is_named(capsule, b"dltensor_versioned"):
        return None
    versioned = _Versioned.from_address(_address(capsule, b"dltensor_versioned"))
    return versioned if versioned.version[0] == 1 else None


def marked_as_copy(capsule: Any) -> Any:
    """Tell the consumer that the memory is its own. An older capsule has no way to say so."""
    if (versioned := _versioned(capsule)) is not None:
        versioned.flags |= _IS_COPIED
    return capsule


def _retype(capsule: Any, old: int, new: int) -> bool:
    """Change the type code of a capsule if it is `old`, of 16 bits; and tell whether it was."""
    if _is_named(capsule, b"dltensor"):
        tensor = _DLTensor.from_address(_address(capsule, b"dltensor"))
    elif (versioned := _versioned(capsule)) is not None:
        tensor = versioned.tensor
    else:
        return False
    if (tensor.code, tensor.bits) != (old, 16):
        return False
    tensor.code = new
    return True


def capsule_of(array: Array, **options: Any) -> Any:
    """Return a capsule that shares the memory of an array."""
    if array.dtype.kind != "V":
        return array.__dlpack__(**options)
    capsule = array.view(np.uint16).__dlpack__(**options)
    _retype(capsule, _UNSIGNED, _BFLOAT)
    return capsule


class _Producer:
    def __init__(self, source: Any) -> None:
        self.was_bfloat16 = False
        self._source = source

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._source.__dlpack__(**options)
        self.was_bfloat16 = _retype(capsule, _BFLOAT, _UNSIGNED)
        return capsule


def array_from(source: Any) -> Array:
    """Return an array that shares the memory of `source`, or has a copy if that is on a device."""
    if isinstance(source, np.ndarray):
        dtype = as_dtype("from_dlpack", source.dtype)
        return np.asarray(source, dtype).view(dtype)
    if hasattr(source, "resolve_neg"):  # PyTorch would export a negated view without its sign
        source = source.resolve_neg()
    producer: Any = _Producer(source)
    is_on_host = source.__dlpack_device__()[0] == HOST[0]
    try:
        array = np.from_dlpack(producer) if is_on_host else np.from_dlpack(producer, device="cpu")
    except (BufferError, RuntimeError) as error:
        raise DTypeError(
            f"from_dlpack: a {type(source).__name__} cannot be read: {error}"
        ) from error
    return array.view(
        load_bfloat16() if producer.was_bfloat16 else as_dtype("from_dlpack", array.dtype)
    )
