"""The families of rules that a first gradient does not wait for."""

from . import cumulative, fft, linalg, neural, special, windows  # noqa: F401
