"""The random generator."""
