"""Factorisations and solvers."""

__all__: list[str] = []
