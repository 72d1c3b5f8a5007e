"""SciPy's functions for tensors. `unified.scipy` is their public face."""
