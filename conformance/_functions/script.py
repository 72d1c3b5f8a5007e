"""Writing a failing call as Python that fails too, given the user's function as `fn`."""

from unified._interface.dtypes import Array

from .._literals import literal
from .flaw import Flaw
from .plan import Call
from .subject import Place, Subject

_HEAD = """\
import numpy as np
import unified as un

def outputs(*xs):
    return un.tree_leaves({fn}(*xs))
"""
_PULLBACK = """
def {name}(*xs):
    floats = lambda *xs: [y for y in {of}(*xs) if y.dtype.kind in "fcV"]
    _, pullback = un.vjp(floats, *xs[:{count}])
    return pullback(list(xs[{count}:]))
"""


def script(subject: Subject, call: Call, place: Place, flaw: Flaw) -> str:
    """Return the lines that run a call, and assert what it should give."""
    text, name = _HEAD.format(fn="un.vmap(fn)" if place.mode == "vmap" else "fn"), "outputs"
    for degree, level in enumerate(_levels(subject if flaw.cotangents else subject.parent), 1):
        name, of = "gradients" if degree == 1 else f"gradients_{degree}", name
        text += _PULLBACK.format(name=name, of=of, count=len(level.domains))
    operands = {f"x{index}": x for index, x in enumerate(call.arrays)}
    operands |= {f"cotangent{index}": w for index, w in enumerate(flaw.cotangents)}
    function = f"un.function({name})" if place.mode == "compiled" else name
    lines = [f"{operand} = {_tensor(x, call)}" for operand, x in operands.items()]
    lines.append(f"results = {function}({', '.join(operands)})")
    if element := flaw.element:
        found = f"results[{element.position}]{list(element.where) if element.where else ''}.item()"
        gap = f"abs({found} - {literal(element.expected)})"
        lines.append(f"assert {gap} <= {element.tolerance:.2g}  # it is {element.actual!r}")
    elif flaw.assertion:
        lines.append(f"assert {flaw.assertion}")
    return "\n    ".join([f"{text}\nwith un.backend({place.backend.name!r}):", *lines])


def _levels(subject: Subject | None) -> list[Subject]:
    return [] if subject is None else [*_levels(subject.parent), subject]


def _tensor(x: Array, call: Call) -> str:
    """Return source for an operand, as the kind of view that the call has."""
    feed = call.layout(x)
    stored = f"un.asarray({literal(feed.inputs[0])})"
    if feed.op == "permute_dims":
        return f"un.moveaxis({stored}, -1, 0)"
    if feed.op == "slice":
        return f"{stored}[{'-2::-2, ..., ' * (x.ndim > 1)}1::2]"
    if feed.op == "flip":
        return f"un.flip({stored})"
    return f"un.broadcast_to({stored}, {x.shape})" if feed.op else stored
