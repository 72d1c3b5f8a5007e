"""Roots and fixed points. SciPy finds them, and their derivatives are those of the solution."""

from unified._scipy.optimize.scalars import bisect, brentq, newton, root_scalar
from unified._scipy.optimize.systems import fixed_point, fsolve, root

__all__ = ["bisect", "brentq", "fixed_point", "fsolve", "newton", "root", "root_scalar"]
