"""Functions of `scipy.integrate`."""

__all__: list[str] = []
