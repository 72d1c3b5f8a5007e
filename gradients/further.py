"""The less common families of rules, which load only when one of them is needed."""

from . import cumulative, fft, linalg, neural, special, windows  # noqa: F401
