"""Checking a node from a file against its op, since shape rules assume valid attributes."""

from collections.abc import Callable, Mapping, Sequence
from types import UnionType
from typing import Any, get_args, get_origin

import numpy as np

from unified._control.structured import check_fit
from unified._errors import FormatError
from unified._files import sizes
from unified._interface.definitions import Definition
from unified._interface.dim import Dim
from unified._interface.graph import Graph, Node
from unified._interface.shapes import MAX_RANK
from unified._interface.spec import ValueSpec, describe
from unified._primitives.custom import CustomOp
from unified._primitives.markers import ASSIGN, CUSTOM_GRADIENT, SHARD

_INT64 = range(-(2**63), 2**63)
_LIMITS_OF_A_CHECK = range(-(2**63), 2**64 + 1)  # of any integer dtype, and one past the greatest

# The attributes whose ints cannot be named sizes, each with the least that it can be.
_LEAST = {
    "axis": 0, "axes": 0, "count": 0, "arity": 0, "carried": 0, "sliced": 0, "order": 0,
    "padding": 0, "step": 1, "stride": 1, "dilation": 1, "groups": 1,
}  # fmt: skip


def check_node(op: Definition, node: Node) -> None:
    """Refuse a node that tracing could not have made."""
    try:
        if not isinstance(op, CustomOp):
            _check_attrs(op, node.attrs)
        if op.is_marker:
            _check_marker(op, node.inputs, node.attrs)
        if op.arity not in (None, len(node.inputs)):
            raise FormatError(f"it has {len(node.inputs)} inputs, and the op takes {op.arity}")
        results = op.output_types(node.inputs, node.attrs)
        if list(results) != [(spec.shape, spec.dtype) for spec in node.outputs]:
            given = [ValueSpec(*result, "") for result in results]
            raise FormatError(f"it says {_shown(node.outputs)}, and the op gives {_shown(given)}")
    # A shape rule may fail in any way on attributes that it never expected.
    except Exception as error:
        raise FormatError(
            f"its node {node.name!r:.80} is no valid {op.name}: {error!s:.400}"
        ) from error


def _shown(specs: Sequence[ValueSpec]) -> str:
    return f"({', '.join(map(describe, specs[:8]))})"


def _check_attrs(op: Definition, attrs: Mapping[str, Any]) -> None:
    if attrs.keys() != op.attrs.keys():
        raise FormatError(f"expected the attributes {list(op.attrs)}; got {list(attrs)}")
    for key, value in attrs.items():
        repeats_an_axis = key == "axis" and type(value) is tuple and len(set(value)) < len(value)
        if not _is_a(op.attrs[key], value, key) or repeats_an_axis:
            raise FormatError(f"its attribute {key} cannot be {value!r:.60}")
        if type(value) is tuple:
            sizes.check_product(value)


def _is_a(kind: Any, value: Any, key: str) -> bool:
    origin = get_origin(kind) or kind
    if origin is UnionType:
        return any(_is_a(option, value, key) for option in get_args(kind))
    if origin is tuple:
        is_short = type(value) is tuple and len(value) <= MAX_RANK
        return is_short and all(_is_a(get_args(kind)[0], item, key) for item in value)
    if origin is Callable:  # a custom gradient's traced backward function
        return value is None or type(value) is Graph
    if origin in (int, Dim, float) and type(value) is int:
        allowed = _LIMITS_OF_A_CHECK if key in ("low", "high") else _INT64
        return value in allowed and value >= _LEAST.get(key, value)
    if origin in (int, float) and type(value) is Dim:
        return key not in _LEAST
    return isinstance(value, np.dtype) if origin is np.dtype else type(value) is origin


def _check_marker(op: Definition, inputs: Sequence[ValueSpec], attrs: Mapping[str, Any]) -> None:
    if op is CUSTOM_GRADIENT:
        _check_custom_gradient(inputs, attrs["count"], attrs["arity"], attrs["backward"])
    elif len(inputs) != attrs.get("count", op.arity):
        raise FormatError(f"it does not take {len(inputs)} inputs")
    elif op is SHARD and attrs["axis"] >= len(inputs[0].shape):
        raise FormatError(f"its input has no axis {attrs['axis']}")
    elif op is ASSIGN:
        check_fit(op.name, "the new value", inputs[1:], inputs[:1])


def _check_custom_gradient(
    inputs: Sequence[ValueSpec], count: int, arity: int, backward: Graph | None
) -> None:
    saved = 0 if backward is None else len(backward.inputs) - 2 * count
    if saved < 0 or count + arity + saved > len(inputs):
        raise FormatError(f"its counts do not fit its {len(inputs)} inputs")
    if backward is not None:
        name, outputs = CUSTOM_GRADIENT.name, inputs[:count]
        taken = [*inputs[len(inputs) - saved :], *outputs, *outputs]
        check_fit(name, "the inputs of backward", taken, backward.inputs)
        check_fit(name, "the outputs of backward", inputs[count : count + arity], backward.outputs)
