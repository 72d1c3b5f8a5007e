"""Calling functions of JAX and PyTorch from ours, and ours from theirs, with their derivatives."""
