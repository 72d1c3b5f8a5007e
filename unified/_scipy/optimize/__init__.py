"""Roots and fixed points: SciPy finds them, and we differentiate at the solution."""
