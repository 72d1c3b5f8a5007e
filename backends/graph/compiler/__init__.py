"""The compiler from graphs to machine code."""
