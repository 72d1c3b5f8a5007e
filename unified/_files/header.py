"""The header of a safetensors file: where each array lies, and one string of metadata.

The safetensors library takes a local path or the whole file as bytes, so it can neither stream to
another file system nor let a checksum run alongside.
"""

import json
import re
from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple, NoReturn

from unified._errors import FormatError
from unified._files.screening import check_table
from unified._interface.dtypes import Array, DType, as_dtype, complex128, float64
from unified._interface.shapes import MAX_RANK, Shape
from unified._support.garbage import without_collections

MAX_HEADER_BYTES = 1 << 26  # safetensors itself stops at 100 MB
LENGTH_BYTES = 8

METADATA = "__metadata__"
_OUR_KEY = "unified"
# A header opens with the checksum, so that its digits are found without parsing.
_OPENING = rb'{"__metadata__":{"unified":"{\"checksum\":\"'
CHECKSUM = slice(LENGTH_BYTES + len(_OPENING), LENGTH_BYTES + len(_OPENING) + 8)

_DTYPE_NAMES = {
    "BOOL": "bool", "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64", "U8": "uint8",
    "U16": "uint16", "U32": "uint32", "U64": "uint64", "BF16": "bfloat16", "F16": "float16",
    "F32": "float32", "F64": "float64", "C64": "complex64",
}  # fmt: skip
_CODES = {name: code for code, name in _DTYPE_NAMES.items()}


class Entry(NamedTuple):
    """One array of a file. Its offsets count from the end of the header."""

    start: int
    end: int
    name: str
    shape: Shape
    dtype: DType


def packed(facts: Mapping[str, Any], arrays: Mapping[str, Array]) -> tuple[bytes, list[Array]]:
    """Return the start of a file, with zeros as its checksum, and the arrays in their order."""
    if METADATA in arrays:
        raise FormatError(f"safetensors keeps the name {METADATA!r} for itself")
    # The widest first, so that each is aligned for readers that map the file.
    names = sorted(arrays, key=lambda name: -arrays[name].itemsize)
    pairs = [name for name in names if arrays[name].dtype == complex128]
    metadata = _dumped({"checksum": "0" * 8, **facts, "complex128": pairs})
    table: dict[str, Any] = {METADATA: {_OUR_KEY: metadata}}
    codes = {dtype: _CODES.get(dtype.name) for dtype in {x.dtype for x in arrays.values()}}
    start = 0
    for name in names:
        array = arrays[name]
        is_pairs = array.dtype == complex128  # which safetensors lacks
        table[name] = {
            "dtype": "F64" if is_pairs else codes[array.dtype],
            "shape": (*array.shape, 2) if is_pairs else array.shape,
            "data_offsets": (start, start + array.nbytes),
        }
        start += array.nbytes
    text = _dumped(table).encode()
    text += b" " * (-len(text) % 8)
    _check_length(len(text))
    return len(text).to_bytes(LENGTH_BYTES, "little") + text, [arrays[name] for name in names]


def length_of(start: bytes, file_bytes: int) -> int:
    """Return the length of the header, from the first nine bytes of a file."""
    if start[LENGTH_BYTES:] != b"{":
        raise FormatError("it is not a safetensors file")
    length = int.from_bytes(start[:LENGTH_BYTES], "little")
    if not 0 < length <= file_bytes - LENGTH_BYTES:
        raise FormatError("it is cut short, or is not a safetensors file")
    _check_length(length)
    return length


def unpacked(head: bytes) -> tuple[str | None, dict[str, Any]]:
    """Return the text of our metadata, or None for another tool's file; and the table of arrays."""
    check_table(head, LENGTH_BYTES)
    table = parsed(memoryview(head)[LENGTH_BYTES:])
    match table.pop(METADATA, None):
        case {"unified": str(text)}:
            return text, table
        case {**others} if _OUR_KEY in others or any(map(_looks_like_ours, others.values())):
            raise FormatError("its metadata is damaged")  # or it would load with no checksum
    return None, table


def entries(table: Mapping[str, Any], pairs: list[Any], data_bytes: int) -> list[Entry]:
    """Return the arrays in the order of their bytes, which must fill the file exactly."""
    if not all(type(name) is str and name in table for name in pairs):
        raise FormatError("its list of complex128 arrays is damaged")
    are_pairs = set(pairs)
    found = sorted(_entry(name, facts, name in are_pairs) for name, facts in table.items())
    ends = [0, *[entry.end for entry in found]]
    if ends[:-1] != [entry.start for entry in found]:
        raise FormatError("its arrays overlap, or leave gaps")
    if ends[-1] != data_bytes:
        problem = "is cut short" if data_bytes < ends[-1] else "is too long"
        raise FormatError(f"it {problem}: expected {ends[-1]} bytes of data; got {data_bytes}")
    return found


def _looks_like_ours(text: Any) -> bool:
    return isinstance(text, str) and bool(re.match(r'\{"checksum":"[0-9a-f]{8}","kind":', text))


def _entry(name: str, facts: Any, is_pairs: bool) -> Entry:
    match facts:
        case {"dtype": str(code), "shape": [*shape], "data_offsets": [int(start), int(end)]} if (
            code in _DTYPE_NAMES
            and len(shape) <= MAX_RANK + is_pairs
            and all(type(size) is int and 0 <= size < 2**63 for size in shape)
        ):
            dtype = as_dtype("load", _DTYPE_NAMES[code])
            if end - start == prod(shape) * dtype.itemsize:
                if not is_pairs:
                    return Entry(start, end, name, tuple(shape), dtype)
                if dtype == float64 and shape[-1:] == [2]:
                    return Entry(start, end, name, tuple(shape[:-1]), complex128)
        case {"dtype": str(code)} if code not in _DTYPE_NAMES:
            raise FormatError(
                f"its array {name!r:.60} has the dtype {code!r:.20}; expected one of "
                f"{', '.join(_DTYPE_NAMES)}"
            )
    raise FormatError(f"the dtype, shape and offsets of its array {name!r:.60} do not fit")


def _check_length(length: int) -> None:
    if length > MAX_HEADER_BYTES:
        raise FormatError(f"its structure takes {length} bytes; the limit is {MAX_HEADER_BYTES}")


def _dumped(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def parsed(text: bytes | memoryview | str, what: str = "its header") -> Any:
    """Return the value of strict JSON."""

    def refuse(word: str) -> NoReturn:
        raise ValueError(word)

    try:
        text = text if isinstance(text, str) else str(text, "utf-8-sig")
        with without_collections():
            return json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError):
        raise FormatError(f"{what} is damaged: it is not JSON, or nests too deeply") from None
