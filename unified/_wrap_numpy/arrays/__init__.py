"""Arrays and scalars that mean what NumPy's do, and hold tensors where they must."""

# First, since the other modules are written in terms of its classes, and its methods of them.
from unified._wrap_numpy.arrays import values

__all__ = ["values"]
