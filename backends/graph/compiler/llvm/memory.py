"""Reading and writing the lanes of a vector, wherever in a buffer they are."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from ...._shared.types import DType, Size
from ..loops.expressions import Buffer, is_native_dtype, is_small
from .assembly import I64, Function, Register, Type, type_of

_MAX_SPAN_PER_LANE = 4  # up to that, one wide load and a shuffle beat a load for each lane


class Frame(ABC):
    """How one function reaches buffers and named sizes. It does so once, on entry."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._known: dict[Buffer | Size, Register] = {}

    def address(self, buffer: Buffer) -> Register:
        """Return where a buffer starts."""
        if buffer.root not in self._known:
            with self.function.writing_to(self.function.entry):
                self._known[buffer.root] = self._find_buffer(buffer.root)
        return self._known[buffer.root]

    def size(self, size: Size) -> Register:
        """Return a size, named or not, as an i64."""
        if type(size) is int:
            return self.function.constant(I64, size)
        if size not in self._known:
            with self.function.writing_to(self.function.entry):
                self._known[size] = self._find_size(size)
        return self._known[size]

    def is_in_registers(self, buffer: Buffer) -> bool:
        """Tell whether a buffer is a variable, which must be read and written whole."""
        return False

    @abstractmethod
    def _find_buffer(self, buffer: Buffer) -> Register: ...

    @abstractmethod
    def _find_size(self, size: Size) -> Register: ...


class Place(NamedTuple):
    """The elements of a buffer that some lanes stand for: `offsets` on from `start`."""

    buffer: Buffer
    start: Register | None  # an address; None for that of the buffer
    offsets: Sequence[int]  # one for each lane
    computed: Register | None = None  # to add to each lane's offset


def stored_type(dtype: DType, lanes: int = 1) -> Type:
    """Return the type that values have in memory."""
    return Type("i8", lanes) if dtype.kind == "b" else type_of(dtype, lanes)


def read(frame: Frame, place: Place) -> Register:
    """Return the elements at a place."""
    buffer, offsets, function = place.buffer, list(place.offsets), frame.function
    is_fixed = place.start is None and place.computed is None
    constant, dtype = buffer.constant, buffer.dtype
    if is_fixed and constant is not None and is_native_dtype(dtype):
        return function.constant(type_of(dtype, len(offsets)), constant[offsets].tolist())
    first, span = min(offsets), max(offsets) - min(offsets) + 1
    if frame.is_in_registers(buffer):
        found = _whole(frame, buffer).shuffle(offsets)
    elif place.computed is None and span <= _MAX_SPAN_PER_LANE * len(offsets) and span <= 64:
        run = _address(frame, place, first).load(stored_type(dtype, span))
        found = run.shuffle([offset - first for offset in offsets])
    else:
        addresses = _lane_addresses(frame, place)
        found = function.vector([address.load(stored_type(dtype)) for address in addresses])
    return found.differs(0) if dtype.kind == "b" else found


def write(frame: Frame, place: Place, value: Register) -> None:
    """Set the elements at a place, which are all different."""
    buffer, offsets = place.buffer, list(place.offsets)
    value = value.cast("zext", "i8") if buffer.dtype.kind == "b" else value
    lane_of = {offset: lane for lane, offset in enumerate(offsets)}
    if frame.is_in_registers(buffer):
        places = range(buffer.size)
        if len(offsets) == buffer.size:
            whole = value.shuffle([lane_of[place] for place in places])
        else:
            picks = [lane_of.get(place, len(offsets) + place) for place in places]
            whole = value.shuffle(picks, _whole(frame, buffer))
        frame.address(buffer).store(whole)
    elif place.computed is not None:
        for lane, address in enumerate(_lane_addresses(frame, place)):
            address.store(value.lane(lane))
    else:
        for first in sorted(offset for offset in offsets if offset - 1 not in lane_of):
            run = [lane_of[first]]
            while first + len(run) in lane_of:
                run.append(lane_of[first + len(run)])
            # LLVM would make a masked store of a choice in place, which is slow on some processors.
            _address(frame, place, first).store(value.shuffle(run), as_written=len(run) > 1)


def _whole(frame: Frame, buffer: Buffer) -> Register:
    assert is_small((buffer.size,))
    return frame.address(buffer).load(stored_type(buffer.dtype, int(buffer.size)))


def _address(frame: Frame, place: Place, offset: int | Register) -> Register:
    start = frame.address(place.buffer) if place.start is None else place.start
    return start.at(offset, stored_type(place.buffer.dtype).element)


def _lane_addresses(frame: Frame, place: Place) -> list[Register]:
    addresses = [_address(frame, place, offset) for offset in place.offsets]
    if place.computed is None:
        return addresses
    element = stored_type(place.buffer.dtype).element
    return [x.at(place.computed.lane(lane), element) for lane, x in enumerate(addresses)]
