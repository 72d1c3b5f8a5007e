"""Functions of `scipy.special`."""

__all__: list[str] = []
