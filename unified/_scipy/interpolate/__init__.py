"""Splines and other interpolants."""

from unified._scipy.interpolate.counterparts import counterpart

__all__ = ["counterpart"]
