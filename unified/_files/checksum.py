"""The bytes of arrays in pieces, and a CRC-32 that is computed while they are read or written."""

import zlib
from collections.abc import Iterator
from threading import Thread

import numpy as np

from unified._interface.dtypes import Array

PIECE_BYTES = 1 << 23


def pieces(array: Array) -> Iterator[memoryview]:
    """Yield the bytes of an array in C order. A view with gaps is copied a piece at a time."""
    if array.nbytes <= PIECE_BYTES:
        yield bytes_of(np.ascontiguousarray(array))
    elif len(array) == 1:
        yield from pieces(array[0])
    else:
        rows = max(1, PIECE_BYTES * len(array) // array.nbytes)
        for start in range(0, len(array), rows):
            yield from pieces(array[start : start + rows])


def bytes_of(array: Array) -> memoryview:
    """Return the memory of a contiguous array. bfloat16 has no buffer of its own."""
    return array.reshape(-1).view(np.uint8).data


class Checksum:
    """Sums a batch of pieces on a thread, while its caller moves the next batch."""

    def __init__(self, first: bytes) -> None:
        self._value = 0
        self._waiting: list[bytes | memoryview] = [first]
        self._waiting_bytes = len(first)
        self._thread: Thread | None = None

    def add(self, piece: memoryview) -> None:
        """Take the next bytes, which must not change until `digits` returns."""
        self._waiting.append(piece)
        self._waiting_bytes += len(piece)
        if self._waiting_bytes >= PIECE_BYTES:
            batch = self._next_batch()
            thread = Thread(target=self._sum, args=(batch,))
            try:
                thread.start()
                self._thread = thread
            except RuntimeError:  # no thread starts while Python exits, when some programs save
                self._sum(batch)

    def digits(self) -> bytes:
        """Return the sum of all pieces, as eight hexadecimal digits."""
        self._sum(self._next_batch())
        return b"%08x" % self._value

    def _next_batch(self) -> list[bytes | memoryview]:
        if self._thread is not None:
            self._thread.join()
        batch, self._waiting, self._waiting_bytes = self._waiting, [], 0
        return batch

    def _sum(self, batch: list[bytes | memoryview]) -> None:
        for piece in batch:
            self._value = zlib.crc32(piece, self._value)
