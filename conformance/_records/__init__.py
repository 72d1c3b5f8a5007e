"""One record per op, a file per family. A record enrols its op in every property of the suite."""

from .._tolerances import Rounding
from . import (  # noqa: F401
    arithmetic,
    attention,
    comparison,
    contractions,
    control,
    creation,
    fft,
    floats,
    indexing,
    layer_parts,
    layers,
    layout,
    linalg,
    masked_products,
    neural,
    normalizing,
    patterns,
    random,
    reductions,
    sorting,
    special,
    statistics,
    transcendental,
    windows,
)
from .record import RECORDS, Example, Record

__all__ = ["RECORDS", "Example", "Record", "rounding_of"]


def rounding_of(op: str) -> Rounding:
    """Return how much two correct kernels of an op may differ."""
    return RECORDS[op].rounding if op in RECORDS else Rounding.UNKNOWN
