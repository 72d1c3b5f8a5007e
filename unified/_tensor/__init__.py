"""Tensors, and the path from a call in the namespace to an operation."""
