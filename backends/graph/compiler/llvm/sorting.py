"""A stable merge sort of int64 keys, which gives their order."""

from .assembly import I64, POINTER, VOID, Register, Routine


def _write_sort(length: Register, *buffers: Register) -> None:
    """Runs double in length as they go back and forth between the two pairs of buffers."""
    function, order = length.function, buffers[1]
    with function.loop(0, length) as place:
        order.at(place, "i64").store(place)
    pairs, run = list(map(function.variable, buffers)), function.variable(length.like(1))
    with function.repeat() as stop_if:
        stop_if(run.get() >= length)
        addresses, start = [x.get() for x in pairs], function.variable(length.like(0))
        with function.repeat() as stop_pass_if:
            stop_pass_if(start.get() >= length)
            middle, end = ((start.get() + run.get() * n).intrinsic("smin", length) for n in (1, 2))
            _merge(start.get(), middle, end, *addresses)
            start.set(end)
        for variable, address in zip(pairs, addresses[2:] + addresses[:2], strict=True):
            variable.set(address)
        run.set(run.get() * 2)
    with function.loop(0, length) as place:
        order.at(place, "i64").store(pairs[1].get().at(place, "i64").load(I64))


def _merge(start: Register, middle: Register, end: Register, *buffers: Register) -> None:
    """There is no branch on the keys, which a processor could not predict."""
    function, (keys, order, new_keys, new_order) = start.function, buffers
    left, right = function.variable(start), function.variable(middle)
    with function.loop(start, end) as place:
        i, j = left.get(), right.get()
        a, b = (keys.at(x.intrinsic("smin", end - 1), "i64").load(I64) for x in (i, j))
        takes_left = (i < middle) & ((j >= end) | (a <= b))
        step = takes_left.cast("zext", "i64")
        source = j + ((i - j) & -step)
        for old, new in ((keys, new_keys), (order, new_order)):
            new.at(place, "i64").store(old.at(source, "i64").load(I64))
        left.set(i + step)
        right.set(j + (1 - step))


# Takes the length, the keys, room for their order, and as much room twice more.
SORT = Routine("unified.sort", VOID, (I64, *[POINTER] * 4), _write_sort)
