"""The steps of loops over small values, whose time is that of their instructions, not of memory."""

from .emitting import emit_run
from .runs import runs

__all__ = ["emit_run", "runs"]
