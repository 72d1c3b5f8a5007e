"""Lowering the random generator. A word is a recipe, so it reaches memory only as a number."""

from unified import int64
from unified.extend import Node

from ..loops.expressions import Position
from .graphs import Lowering, rule
from .values import Lazy, Value, applied, picked, repeated


@rule("random_bits")
def random_bits(lowering: Lowering, node: Node, key: Value) -> Value:
    shape, key = node.outputs[0].shape, lowering.builder.cheap(key)
    places = Lazy(shape, int64, lambda place: Position(*place), is_flat=True)
    halves = [repeated(picked(key, [half]), shape) for half in range(2)]
    return applied("random_word", int64, places, *halves)
