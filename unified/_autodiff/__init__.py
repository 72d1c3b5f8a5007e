"""Reverse-mode differentiation: the registry, the tape, and the transforms on top."""
