"""The eager backend: each op calls its NumPy kernel at once."""

from .context import NumpyContext


def create() -> NumpyContext:
    return NumpyContext()
