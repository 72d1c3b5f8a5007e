"""Factorisations, solvers and norms."""

from . import norms, solving, spectra, structure  # noqa: F401
