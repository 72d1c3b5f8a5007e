"""The random generator."""

__all__: list[str] = []
