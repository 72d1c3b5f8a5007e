"""Functions of `scipy.stats`."""

__all__: list[str] = []
