"""The gradient rules. Importing this package registers the commonest, and `further` the rest.

A rule sees the forward op once, and returns a closure that keeps only what the backward pass needs.
It runs ops only in that closure: the rules of those ops would run in turn, without end.
"""

from . import arithmetic, indexing, layout, reductions, transcendental  # noqa: F401
