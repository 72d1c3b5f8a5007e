"""Functions of `scipy.interpolate`."""

__all__: list[str] = []
