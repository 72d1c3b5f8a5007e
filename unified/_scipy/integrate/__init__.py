"""Differential equations, and integrals of samples."""
