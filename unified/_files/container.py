"""One safetensors file that holds named arrays and a JSON structure, under a checksum.

The checksum is the CRC-32 of the whole file, with zeros in place of its own digits.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from unified._errors import FormatError
from unified._files import header, screening
from unified._files.checksum import PIECE_BYTES, Checksum, bytes_of, pieces
from unified._files.places import Place
from unified._interface.dtypes import Array, as_dtype, bool_
from unified._support.alignment import aligned_empty

FOREIGN = 0
_READERS = {"graph": "un.load_graph", "tree": "un.load"}


class Format(NamedTuple):
    """What a file holds, and the version that is written, which is the newest that can be read."""

    kind: str
    version: int


class Contents(NamedTuple):
    """What was read. The arrays are new, and each has memory of its own.

    Another tool's file has the version `FOREIGN`, and no structure.
    """

    version: int
    structure: Any
    arrays: dict[str, Array]


@contextmanager
def explained(verb: str, place: Place) -> Iterator[None]:
    """Add the action and the file's name to a `FormatError` that the block raises."""
    try:
        yield
    except FormatError as error:
        error.args = (f"cannot {verb} {place.name!r}: {str(error).removesuffix('.')}.",)
        raise


def write(place: Place, form: Format, structure: Any, arrays: Mapping[str, Array]) -> None:
    """Replace a file, or leave it as it is."""
    facts = {"kind": form.kind, "version": form.version, "structure": structure}
    head, ordered = header.packed(facts, {name: _plain(x) for name, x in arrays.items()})
    checksum = Checksum(head)

    def data() -> Iterator[memoryview]:
        return (piece for array in ordered for piece in pieces(array))

    with place.replacing() as file:
        if place.is_local:
            file.write(head)
            for piece in data():
                checksum.add(piece)
                file.write(piece)
            file.seek(header.CHECKSUM.start)
            file.write(checksum.digits())
        else:  # a stream cannot go back to its header
            for piece in data():
                checksum.add(piece)
            file.write(_with_digits(head, checksum.digits()))
            for piece in data():
                file.write(piece)


def read(place: Place, form: Format, *, or_foreign: bool = False) -> Contents:
    """Read a file of one kind. What it allocates for arrays is bounded by the file's size."""
    with place.reading() as file:
        file.seek(0, 2)
        size = file.tell()
        file.seek(0)
        start = file.read(header.LENGTH_BYTES + 1)
        head = start + file.read(header.length_of(start, size) - 1)
        text, table = header.unpacked(head)
        if text is None and not or_foreign:
            raise FormatError(f"it is a safetensors file, but holds no {form.kind} of ours")
        if text is not None and len(text) > screening.LONG_BYTES:
            _known(screening.opening_facts(text), form)
            _check_sum_ahead(file, head)
        version, structure, pairs = (
            (FOREIGN, None, []) if text is None else _known(header.parsed(text), form)
        )
        checksum = None if text is None else _checksum_from(head)
        entries = header.entries(table, pairs, size - len(head))
        arrays = {entry.name: _read_array(file, entry, checksum) for entry in entries}
    if checksum is not None:
        _compare(checksum, head)
    for name, array in arrays.items():
        if array.dtype == bool_ and not _has_plain_bools(array):
            raise FormatError(f"its array {name!r:.60} holds bools that are neither 0 nor 1")
    return Contents(version, structure, arrays)


def _plain(array: Array) -> Array:
    array = np.asarray(array, as_dtype("save", array.dtype))
    if array.dtype == bool_ and not _has_plain_bools(array):  # it has bytes other than 0 and 1
        return np.asarray(array.view(np.uint8) != 0)
    return array


def _has_plain_bools(array: Array) -> bool:
    return bool(array.view(np.uint8).max(initial=0) <= 1)


def _with_digits(head: bytes, digits: bytes) -> bytes:
    return b"".join([head[: header.CHECKSUM.start], digits, head[header.CHECKSUM.stop :]])


def _checksum_from(head: bytes) -> Checksum:
    checksum = Checksum(head[: header.CHECKSUM.start] + b"0" * 8)
    checksum.add(memoryview(head)[header.CHECKSUM.stop :])
    return checksum


def _compare(checksum: Checksum, head: bytes) -> None:
    if checksum.digits() != head[header.CHECKSUM]:
        raise FormatError("it is damaged or was altered: its checksum does not match")


def _check_sum_ahead(file: Any, head: bytes) -> None:
    """Reading a file twice costs less than parsing a long structure that turns out damaged."""
    checksum = _checksum_from(head)
    while piece := file.read(PIECE_BYTES):
        checksum.add(memoryview(piece))
    _compare(checksum, head)
    file.seek(len(head))


def _known(facts: Any, form: Format) -> tuple[int, Any, list[Any]]:
    """The kind and the version come first, since a later version may change all else."""
    match facts:
        case {"kind": str(kind)} if kind != form.kind:
            remedy = f". Read it with {_READERS[kind]}" if kind in _READERS else ""
            raise FormatError(
                f"expected a file of the kind {form.kind!r}; got {kind!r:.60}{remedy}"
            )
        case {"kind": str(), "version": int(version)} if version > form.version:
            raise FormatError(
                f"it has format version {version!r:.20}, and this release reads up to version "
                f"{form.version}. Upgrade unified-tensor"
            )
        case {"kind": str(), "version": version, "structure": structure, "complex128": [*pairs]}:
            if type(version) is int and version > 0:
                return version, structure, pairs
    raise FormatError("its metadata is damaged")


def _read_array(file: Any, entry: header.Entry, checksum: Checksum | None) -> Array:
    try:
        array = aligned_empty(entry.shape, entry.dtype)
    except ValueError:  # an empty one, whose other sizes overflow
        raise FormatError(f"its array {entry.name!r:.60} has an impossible shape") from None
    rest = bytes_of(array)
    while rest:
        count = file.readinto(rest[:PIECE_BYTES])
        if not count:
            raise FormatError("it was cut short while it was being read")
        if checksum is not None:
            checksum.add(rest[:count])
        rest = rest[count:]
    return array
