"""Differential equations with adaptive steps, and integrals of samples."""

from unified._scipy.integrate.initial_values import odeint, solve_ivp
from unified._scipy.integrate.samples import cumulative_trapezoid, simpson, trapezoid

__all__ = ["cumulative_trapezoid", "odeint", "simpson", "solve_ivp", "trapezoid"]
