"""A record for each function of `unified.scipy`, a file per module of SciPy."""
