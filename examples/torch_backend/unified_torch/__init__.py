"""A PyTorch backend for unified. Once it is installed, write `with un.backend("torch"):`."""

from .context import TorchContext

__all__ = ["TorchContext"]
