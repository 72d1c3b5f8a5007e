"""Calls of the C library, a lane at a time, for what is too rare to deserve vector code."""

from ..assembly import I64, Register, Type


def call(name: str, *inputs: Register) -> Register:
    """Return the C library's function of each lane."""
    x = inputs[0]
    return _in_lanes(name, x.function.constant(I64, -1), x, inputs)


def repair(result: Register, where: Register, name: str, *inputs: Register) -> Register:
    """Return `result`, with the C library's value in the lanes where a condition holds."""
    function = result.function
    lanes = Type(f"i{result.type.lanes}")
    mask = function.emit(lanes, f"bitcast {where} to {lanes}")
    repaired = function.variable(result)
    with function.when(mask.differs(0), rarely=True):
        repaired.set(_in_lanes(name, mask.cast("zext", "i64"), result, inputs))
    return repaired.get()


def outside(x: Register, low: float, high: float) -> Register:
    """Tell which lanes are below `low`, above `high`, or NaN."""
    return x.compare("ult", low) | x.compare("ugt", high)


def _in_lanes(name: str, mask: Register, start: Register, inputs: tuple[Register, ...]) -> Register:
    """Replace the lanes of `start` whose bit is set. A loop compiles faster than many calls."""
    function, element = start.function, start.type.element
    scalar = Type(element)
    output, *sources = (function.variable(x) for x in (start, *inputs))
    with function.loop(0, start.type.lanes) as lane, function.when(((mask >> lane) & 1).equals(1)):
        arguments = [x.address.at(lane, element).load(scalar) for x in sources]
        value = function.call(name + "f" * (element == "float"), scalar, *arguments)
        output.address.at(lane, element).store(value)
    return output.get()
