"""Functions of `scipy.sparse`."""

__all__: list[str] = []
