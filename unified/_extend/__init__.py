"""The functions of `unified.extend` that the core itself has no use for."""
