"""The gradient rules. Importing this package registers the commonest, and `further` the rest.

A rule sees the forward op once, and returns a closure that keeps only what the backward pass needs.
It must run ops only in that closure. Otherwise the tape would record them and call their rules too,
without end.
"""

from . import arithmetic, indexing, layout, reductions, transcendental  # noqa: F401
