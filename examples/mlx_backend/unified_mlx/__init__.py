"""An MLX backend for unified. Once it is installed, write `with un.backend("mlx"):`."""

from .context import MlxContext

__all__ = ["MlxContext"]
