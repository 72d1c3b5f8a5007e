"""The quick way to call a compiled function again, when nothing about the call is unusual.

That is: plain tensors in trees, on a backend under no wrapper, for a function that neither closes
over a tensor nor updates one. It saves two thirds of the time of a small call.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from unified._graph.trace import Versioned
from unified._interface.context import Executable, TensorHandle
from unified._interface.frames import Frame
from unified._primitives.custom import CustomOp
from unified._support.trees import flatten_known
from unified._tensor.tensor import Tensor


class Shortcut(NamedTuple):
    """What a call with a known key runs."""

    executable: Executable
    unflatten: Callable[[Iterable[Tensor]], Any] | None  # None: the result is one tensor
    consulted: tuple[tuple[Versioned, int], ...]


def plain_call(args: tuple[Any, ...], frame: Frame) -> tuple[Hashable, list[TensorHandle]] | None:
    """Return the key and the inputs of a call, if its leaves are distinct tensors on `frame`."""
    leaves: Sequence[Any] = args
    key: list[Any] = [frame, CustomOp.generation]
    for leaf in args:
        if type(leaf) is not Tensor:
            leaves, structure = flatten_known(args)
            key.append(structure)
            break
    handles, home = [], frame.home
    for leaf in leaves:
        if type(leaf) is not Tensor or (handle := leaf._handle).context is not home:
            return None
        handles.append(handle)
        key += (handle.shape, handle.dtype)
    if len(leaves) > 1 and len(set(map(id, leaves))) < len(leaves):
        return None
    return tuple(key), handles
