"""The quick way to call a compiled function again, when nothing about the call is unusual.

That is: distinct plain tensors in trees, on a backend under no wrapper, for a function that neither
closes over a tensor nor updates one. It saves two thirds of the time of a small call.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from unified._graph.capture import Traced
from unified._interface.definitions import DEFINITIONS
from unified._interface.stack import Stack
from unified._support.trees import Structure, flatten_known
from unified._tensor.tensor import Tensor, box

# Takes the positional arguments and the active stack. It gives the result, or else MISSED.
Shortcut = Callable[[tuple[Any, ...], Stack], Any]

MISSED = object()

_MAX_LEAVES = 2000


def shortcut_key(args: tuple[Any, ...], stack: Stack) -> Hashable:
    """Return what tells apart the calls that can have a shortcut, or None for any other."""
    leaves, structure = flatten_known(args)
    key: list[Any] = [stack, structure]
    for leaf in leaves:
        if type(leaf) is not Tensor or (handle := leaf._handle).context is not stack.handle_context:
            return None
        key += (handle.shape, handle.dtype)
    return tuple(key) if len(set(map(id, leaves))) == len(leaves) <= _MAX_LEAVES else None


def make_shortcut(
    args: tuple[Any, ...], stack: Stack, traced: Traced, result: Structure
) -> Shortcut:
    """Write a function with one line per check, which is three times as quick as a loop.

    Its text holds only names that are made here.
    """
    leaves, structure = flatten_known(args)
    known: dict[str, Any] = {
        "MISSED": MISSED, "Tensor": Tensor, "DEFINITIONS": DEFINITIONS, "box": box,
        "new": object.__new__,
        "flatten": flatten_known, "structure": structure, "unflatten": result.unflatten,
        "own": stack, "backend": stack.backend,
        "home": stack.handle_context, "run": traced.graph._derived.get(stack),
    }  # fmt: skip
    names = [f"x{index}" for index in range(len(leaves))]
    misses = [
        "stack is not own",
        f"DEFINITIONS.generation != {DEFINITIONS.generation}",
        "backend._sketch",
    ]
    for index, (thing, version) in enumerate(traced.consulted):
        known[f"thing{index}"] = thing
        misses.append(f"thing{index}._version != {version}")
    lines = [_missing_if(misses)]
    if all(type(arg) is Tensor for arg in args):
        lines.append(_missing_if([f"len(args) != {len(args)}"]))
    else:
        lines += ["args, found = flatten(args)", _missing_if(["found != structure"])]
    lines.append(f"[{', '.join(names)}] = args")
    for x, leaf in zip(names, leaves, strict=True):
        known[f"{x}_shape"], known[f"{x}_dtype"] = leaf.shape, leaf.dtype
        kinds = [f"type({x}) is not Tensor", f"(h{x} := {x}._handle).context is not home"]
        lines.append(
            _missing_if([*kinds, f"h{x}.shape != {x}_shape", f"h{x}.dtype is not {x}_dtype"])
        )
    if len(names) > 1:
        lines.append(_missing_if([f"len(set(map(id, args))) < {len(names)}"]))
    call = f"run({', '.join(f'h{x}' for x in names)})"
    if result.is_leaf():
        lines += ["y = new(Tensor)", f"[y._handle] = {call}", "return y"]
    else:
        lines.append(f"return unflatten(map(box, {call}))")
    exec("\n    ".join(["def shortcut(args, stack):", *lines]), known)
    shortcut: Shortcut = known.pop("shortcut")
    return shortcut


def _missing_if(conditions: Sequence[str]) -> str:
    return f"if {' or '.join(conditions)}: return MISSED"
