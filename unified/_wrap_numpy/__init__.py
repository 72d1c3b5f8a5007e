"""`wrap_numpy`: running NumPy programs, unchanged, on tensors. See docs/architecture.md."""
