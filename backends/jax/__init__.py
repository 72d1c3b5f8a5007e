"""The XLA backend: each eager op, and each compiled function, is one cached executable."""

from .context import JaxContext


def create() -> JaxContext:
    return JaxContext()
