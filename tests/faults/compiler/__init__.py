"""Faults in the graph passes and the compiler, each a wrapper that spoils one function.

`python -m tests.faults.compiler` tries them all.
"""

from . import code, graphs, loops
from .fault import FAULTS

__all__ = ["FAULTS", "code", "graphs", "loops"]
