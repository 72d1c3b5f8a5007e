"""Quick calls: a call plan written out as Python code, with one line per check.

That is three times as quick as going through the plan. It serves a repeated call outside any
wrapper. The generated source holds only names that are made here, never a user's text.
"""

from collections.abc import Callable, Sequence
from operator import is_
from typing import Any

import numpy as np

from unified._graph.calling import CallPlan
from unified._graph.layout import Returned, Slot
from unified._graph.recent_calls import MISSED, QuickCall
from unified._graph.signature import Call, Static
from unified._graph.tree_source import building, unpacking
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import float64
from unified._interface.floats import chosen_floats
from unified._interface.stack import Stack
from unified._support.caching import Identity, exact_key
from unified._support.containers import flatten_known
from unified._support.plain_trees import NOT_PLAIN, outline_of
from unified._tensor.boxes import SCALAR, box
from unified._tensor.conversion import as_tensor
from unified._tensor.tensor import Tensor
from unified._tensor.updates import point, watch_view
from unified._tensor.variable import Variable

_MAX_INPUTS = 2000
_FIXED = (int, bool, str, type(None))
_HELPERS = {
    "MISSED": MISSED, "DEFINITIONS": DEFINITIONS, "array": np.array,
    "as_tensor": as_tensor, "exact_key": exact_key, "flatten": flatten_known, "float64": float64,
    "box": box, "point": point, "watch_view": watch_view, "SCALAR": SCALAR,
    "floats": chosen_floats.get,
    "__name__": __name__,  # so that warnings point past this code
}  # fmt: skip


def write_quick_call(
    plan: CallPlan, call: Call, stack: Stack, result: Returned, check: Callable[..., None] | None
) -> QuickCall | None:
    """Return the code for calls like this one, or None if it is too unusual.

    `check` is called with the leaves of the arguments.
    """
    run, positions = plan.graph._derived.get(stack), [i for i in call.positions if i is not None]
    is_usual = len(plan.graph.inputs) <= _MAX_INPUTS and len(set(positions)) == len(positions)
    if run is None or not is_usual or plan.ties or plan.donates_on(stack):
        return None
    writer = _Writer(plan, stack, run)
    writer.unpack(call)
    if not all(map(writer.check_leaf, range(len(call.leaves)), call.leaves, call.positions)):
        return None
    if check is not None:
        writer.known["check"] = check
        writer.lines.append(f"check({_tuple([f'a{i}' for i in range(len(call.leaves))])})")
    writer.finish(len(positions), result)
    exec("\n    ".join(writer.lines), writer.known)
    quick_call: QuickCall = writer.known.pop("quick_call")
    return quick_call


class _Writer:
    """Writes the source. Leaf i is `a{i}`; input i is the tensor `x{i}`, with the handle `h{i}`."""

    def __init__(self, plan: CallPlan, stack: Stack, run: Callable[..., Any]) -> None:
        self.lines = ["def quick_call(args, kwargs, stack):"]
        self.known: dict[str, Any] = dict(
            _HELPERS, own=stack, context=stack.handle_context, run=run
        )
        self._plan, self._stack = plan, stack
        self._given: list[str] = []  # the arguments that are tensors
        self._plain: set[int] = set()  # the inputs that are arguments, and no variables
        chosen = chosen_floats.get()
        versions = [f"{self._name(x)}._version != {n}" for x, n in plan.consulted.items()]
        self._miss_if(
            "stack is not own",
            f"DEFINITIONS.generation != {DEFINITIONS.generation}",
            f"floats()[-1:] != {self._name(chosen[-1:])}" if chosen else "floats()",
            *versions,
        )

    def unpack(self, call: Call) -> None:
        args, kwargs = call.arguments
        leaves = [f"a{i}" for i in range(len(call.leaves))]
        if not kwargs and len(args) == len(leaves) and all(map(is_, args, call.leaves)):
            self._miss_if("kwargs", f"len(args) != {len(args)}")
        elif (outline := outline_of(call.structure, range(len(leaves)))) is not NOT_PLAIN:
            for part, tree in zip(outline, ("args", "kwargs"), strict=True):
                self.lines += unpacking(part, tree, leaves, self._name)
            return
        else:
            self.lines.append("args, found = flatten((args, kwargs))")
            self._miss_if(f"found != {self._name(call.structure)}")
        self.lines.append(f"[{', '.join(leaves)}] = args")

    def check_leaf(self, index: int, leaf: Any, position: int | None) -> bool:
        a, x, h, kind = f"a{index}", f"x{position}", f"h{position}", type(leaf)
        self._miss_if(f"type({a}) is not {self._name(kind)}")
        if position is None:
            self._miss_if(
                self._differs(*((f"{a}.value", leaf.value) if kind is Static else (a, leaf)))
            )
            return True
        spec = self._plan.graph.inputs[position]
        if kind is float and spec.dtype is not float64:
            return False
        if kind is float:
            made = f"stack.scalars.get(({a}, float64)) or stack.constant(array({a}))"
            self.lines.append(f"{x} = None; {h} = {made}")
        elif kind is np.ndarray:
            self._miss_if(*self._misfits(a, leaf))
            self.lines.append(f"{x} = as_tensor('function', {a}); {h} = {x}._handle")
        else:
            self.lines.append(f"{x} = {a}")
            self._given.append(x)
            self._plain.update([position] if kind is Tensor else [])
            changes = (
                [f"{x}.trainable is not {self._name(leaf.trainable)}"] if kind is Variable else []
            )
            self._miss_if(
                f"({h} := {x}._handle).context is not context", *self._misfits(h, spec), *changes
            )
        is_written = position in self._plan.written
        return kind in (Tensor, Variable) or (kind in (float, np.ndarray) and not is_written)

    def finish(self, argument_count: int, result: Returned) -> None:
        plan, lines = self._plan, self.lines
        captured = []
        for i, reference in enumerate(plan.captured, argument_count):
            captured.append(f"x{i}")
            self._miss_if(
                f"(x{i} := {self._name(reference)}()) is None",
                f"(h{i} := x{i}._handle).context is not context",
            )
        self._check_distinct(self._given, captured)
        self._miss_if(*[f"x{i}._is_slice" for i in plan.assigned_into])
        inputs = range(len(plan.graph.inputs))
        outputs = [f"y{i}" for i in range(len(plan.graph.outputs))]
        lines.append(f"[{', '.join(outputs)}] = run({', '.join(f'h{i}' for i in inputs)})")
        count = len(outputs) - len(plan.written)
        if plan.written:
            self._write_back(outputs[count:])
        lines += [f"watch_view(x{i})" for i in plan.written if i in self._plain]
        tensors = [f"x{i}" for i in inputs]
        is_plain = all(x.tensor_class is Tensor and not x.is_slice for x in result.kinds)
        if not is_plain or {*map(type, result.leaves)} - {Slot}:
            given = f"{_tuple(tensors)}, {_tuple(outputs[:count])}"
            lines.append(f"return {self._name(result.built)}({given})")
            return
        lines += [f"t{i} = box(y{i})" for i in range(count)]
        lines += [f"t{i}._origin = SCALAR" for i, x in enumerate(result.kinds) if x.is_scalar]
        tensors[:0] = [f"t{i}" for i in range(count)]
        leaves, structure = [tensors[x.index] for x in result.leaves], result.structure
        if (outline := outline_of(structure, range(len(leaves)))) is not NOT_PLAIN:
            lines.append(f"return {building(outline, leaves, self._name)}")
        else:
            lines.append(f"return {self._name(structure.unflatten)}({_tuple(leaves)})")

    def _check_distinct(self, given: Sequence[str], captured: Sequence[str]) -> None:
        tensors = [*given, *captured]
        if len(given) * len(tensors) <= 16:
            self._miss_if(*[f"{a} is {b}" for i, a in enumerate(given) for b in tensors[i + 1 :]])
        else:
            self._miss_if(f"len(set(map(id, {_tuple(tensors)}))) < {len(tensors)}")

    def _write_back(self, handles: Sequence[str]) -> None:
        """Do what `point` does. On one device that takes no call, so nothing gets in between."""
        written, is_repeatable = self._plan.written, not self._plan.graph.has_effects
        if len(self._stack.backend.devices()) > 1:
            tensors, old = (_tuple([f"{x}{i}" for i in written]) for x in "xh")
            rest = f"{_tuple(handles)}, stack, {old if is_repeatable else None}"
            self._miss_if(f"not point({tensors}, {rest})")
        else:
            self._miss_if(*[f"x{i}._handle is not h{i}" for i in written if is_repeatable])
            self.lines.append("; ".join(map("x{}._handle = {}".format, written, handles)))

    def _differs(self, name: str, value: Any) -> str:
        if type(value) in _FIXED:
            return f"type({name}) is not {self._name(type(value))} or {name} != {self._name(value)}"
        key = exact_key(value)
        if type(key) is Identity:
            return f"{name} is None or {name} is not {self._name(key.target)}()"
        return f"exact_key({name}) != {self._name(key)}"

    def _misfits(self, value: str, like: Any) -> list[str]:
        shape, dtype = self._name(like.shape), self._name(like.dtype)
        return [f"{value}.shape != {shape}", f"{value}.dtype is not {dtype}"]

    def _miss_if(self, *conditions: str) -> None:
        if conditions:
            self.lines.append(f"if {' or '.join(conditions)}: return MISSED")

    def _name(self, value: Any) -> str:
        self.known[name := f"k{len(self.known)}"] = value
        return name


def _tuple(names: Sequence[str]) -> str:
    return f"({''.join(f'{name}, ' for name in names)})"
