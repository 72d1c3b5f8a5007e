"""Functions of `scipy.optimize`."""

__all__: list[str] = []
