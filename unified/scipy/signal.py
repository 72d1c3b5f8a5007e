"""Functions of `scipy.signal`."""

__all__: list[str] = []
