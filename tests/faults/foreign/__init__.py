"""Faults planted in rules of PyTorch and JAX, to measure what `check_function` catches.

`python -m tests.faults.foreign` tries them all, and then those libraries' own functions.
"""
