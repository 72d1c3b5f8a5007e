"""Attributes and fixed leaves as JSON, such that they read back exactly as they were given.

None, bools, strings, finite floats and small ints stand for themselves, and an array for a tuple.
All else is an object with one key, which says what it is.
"""

import math
import struct
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from unified._errors import DTypeError, FormatError
from unified._files import limits, sizes
from unified._files.checksum import pieces
from unified._files.limits import malformed
from unified._graph.layout import Slot
from unified._interface.dim import Dim
from unified._interface.dtypes import Array, DType, as_dtype, names

_DTYPE_NAMES = frozenset(names().split(", "))
_LARGEST_PLAIN_INT = 2**53  # other readers of JSON would round a larger one
_PYTHON_TYPES = {kind.__name__: kind for kind in (bool, int, float, complex)}
_MAX_COPIED_BYTES = 1 << 10


class Unencodable(Exception):
    """A value cannot be stored in a file. The exception's argument is that value."""


class ValueEncoder:
    """Encodes the values of one file, and collects their distinct arrays."""

    def __init__(self, prefix: str = "") -> None:
        self.arrays: dict[str, Array] = {}
        self._prefix = prefix
        self._alike: dict[Any, list[str]] = {}

    def __call__(self, value: Any, depth: int = 0) -> Any:
        limits.VALUE_DEPTH.check(depth)
        kind = type(value)
        if value is None or kind is bool or kind is str:
            return value
        if kind is int:
            return value if abs(value) <= _LARGEST_PLAIN_INT else {"int": f"{value:x}"}
        if kind is float:
            return value if math.isfinite(value) else {"float": struct.pack(">d", value).hex()}
        if kind is tuple or kind is list:
            items = [self(item, depth + 1) for item in value]
            return items if kind is tuple else {"list": items}
        if kind is dict:
            return {"dict": [[self(x, depth + 1) for x in pair] for pair in value.items()]}
        return self._tagged(value)

    def array(self, array: Array) -> str:
        """Return the name of an array in the file. Arrays with the same bytes have one."""
        is_small = array.nbytes <= _MAX_COPIED_BYTES
        digest = array.tobytes() if is_small else tuple(map(zlib.crc32, pieces(array)))
        alike = self._alike.setdefault((array.dtype, array.shape, digest), [])
        for name in alike:
            pairs = zip(pieces(array), pieces(self.arrays[name]), strict=True)
            if is_small or all(a.tobytes() == b.tobytes() for a, b in pairs):
                return name
        alike.append(f"{self._prefix}{len(self.arrays)}")
        self.arrays[alike[-1]] = array
        return alike[-1]

    def _tagged(self, value: Any) -> Any:
        kind = type(value)
        if kind is complex:
            return {"complex": [self(value.real), self(value.imag)]}
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind is Dim:
            return {"size": sizes.encoded(value)}
        if kind is Slot:
            return {"slot": value.index}
        if isinstance(value, np.dtype):
            return {"dtype": _name_of(value, value)}
        if kind is np.ndarray or isinstance(value, np.generic):
            _name_of(value.dtype, value)
            return {"array" if kind is np.ndarray else "scalar": self.array(np.asarray(value))}
        if isinstance(value, type) and issubclass(value, np.generic):
            return {"numpy type": _name_of(value, value)}
        if any(value is known for known in _PYTHON_TYPES.values()):
            return {"python type": value.__name__}
        raise Unencodable(value)


def _name_of(dtype: Any, owner: Any) -> str:
    try:
        if as_dtype("save", dtype) == dtype:
            return str(np.dtype(dtype).name)
    except DTypeError:
        pass
    raise Unencodable(owner)


def decoded_dtype(data: Any) -> DType:
    """Return the dtype that has a name. NumPy, which parses much more, never sees another."""
    if type(data) is not str or data not in _DTYPE_NAMES:
        raise malformed("a dtype", data)
    return as_dtype("load", data)


def _decoded_int(text: str) -> int:
    value = int(text, 16)
    limits.INT_BITS.check(value.bit_length())
    return value


class ValueDecoder:
    """Decodes the values of one file."""

    def __init__(self, arrays: Mapping[str, Array], *, has_sizes: bool = True) -> None:
        self.size = sizes.SizeDecoder()
        self._has_sizes = has_sizes
        self._arrays = arrays

    def __call__(self, data: Any, slots: list[int] | None = None, depth: int = 0) -> Any:
        """Decode a value. Only a tree may have slots, whose positions are added to `slots`."""
        limits.VALUE_DEPTH.check(depth)
        if type(data) is list:
            return tuple([self(item, slots, depth + 1) for item in data])
        if type(data) is not dict:
            return data
        match list(data.items()):
            case [("list", list(items))]:
                return list(self(items, slots, depth))
            case [("dict", list(pairs))]:
                return self._dict(pairs, slots, depth + 1)
            case [("slot", index)] if slots is not None and type(index) is int:
                slots.append(index)
                return Slot(index)
            case [("complex", [real, imag])]:
                parts = self(real, None, depth), self(imag, None, depth)
                if type(parts[0]) is type(parts[1]) is float:
                    return complex(*parts)
            case [("size", list(terms))] if self._has_sizes:
                return self.size(terms)
            case [(tag, str(text))]:
                try:
                    return self._readers()[tag](text)
                except FormatError:
                    raise
                except (LookupError, ValueError, TypeError, struct.error):
                    pass
        raise malformed("a value", data)

    def array(self, name: Any) -> Array:
        """Return an array of the file. Nodes share it, so it is read-only."""
        if type(name) is not str or name not in self._arrays:
            raise malformed("the name of one of its arrays", name)
        array = self._arrays[name].view()
        array.flags.writeable = False
        return array

    def _readers(self) -> dict[str, Callable[[str], Any]]:
        return {
            "int": _decoded_int,
            "float": lambda text: struct.unpack(">d", bytes.fromhex(text))[0],
            "bytes": bytes.fromhex,
            "dtype": decoded_dtype,
            "array": self.array,
            "scalar": lambda name: self.array(name).reshape(())[()],
            "numpy type": lambda name: decoded_dtype(name).type,
            "python type": _PYTHON_TYPES.__getitem__,
        }

    def _dict(self, pairs: list[Any], slots: list[int] | None, depth: int) -> dict[Any, Any]:
        result, others = {}, 0
        for pair in pairs:
            if type(pair) is not list or len(pair) != 2:
                raise malformed("a key and a value", pair)
            key, value = self(pair[0], None, depth), self(pair[1], slots, depth)
            others += type(key) is not str
            limits.DICT_KEYS.check(others)
            try:
                result[key] = value
            except TypeError:
                raise malformed("a key that can be hashed", pair[0]) from None
        if len(result) < len(pairs):
            raise malformed("a dict with no key twice", pairs)
        return result
