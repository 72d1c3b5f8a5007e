"""The compiler from graphs to machine code. Its stages are a graph, loops, and LLVM's text."""

from .compiled import Compiled
from .pipeline import Stages, stages

__all__ = ["Compiled", "Stages", "stages"]
