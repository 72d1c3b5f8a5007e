"""Functions of `scipy.linalg`."""

__all__: list[str] = []
