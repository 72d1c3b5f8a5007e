"""Annotations: settings that a `with` block gives to the ops inside it. Nodes remember them."""

from contextvars import ContextVar
from typing import TypeAlias

# Pairs of a key and a value, with the innermost block's last.
Annotations: TypeAlias = tuple[tuple[str, str], ...]

MATMUL_PRECISION = "matmul_precision"
PRECISIONS = ("highest", "tensorfloat32", "bfloat16")
CHECK_NUMERICS = "check_numerics"  # "on", or "off" where the library means to make an infinity
GRADIENT_OF = "gradient_of"  # in a backward pass: the op whose rule runs, or "" between rules

active_annotations: ContextVar[Annotations] = ContextVar("unified.annotations", default=())


def annotation(key: str, annotations: Annotations | None = None) -> str | None:
    """Return the innermost value for a key, by default among the active annotations."""
    if annotations is None:
        annotations = active_annotations.get()
    if annotations:  # backends ask at each op, and mostly there are none
        for found, value in reversed(annotations):
            if found == key:
                return value
    return None


class annotated:
    """Adds annotations for the length of a `with` block."""

    __slots__ = ("_added", "_token")

    def __init__(self, *added: tuple[str, str]) -> None:
        self._added = added

    def __enter__(self) -> None:
        self._token = active_annotations.set(active_annotations.get() + self._added)

    def __exit__(self, *exception: object) -> None:
        active_annotations.reset(self._token)
