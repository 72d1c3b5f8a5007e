"""Factorisations and solvers."""

from . import qr, solving, spectra  # noqa: F401
