"""Suggestions for misspelt names."""

from collections.abc import Iterable


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that offers the closest known name, or ''."""
    import difflib

    typed = str(name).lower()
    close = difflib.get_close_matches(typed, list(known))
    close.sort(key=lambda match: sorted(match) != sorted(typed))  # swapped letters come first
    return f" Did you mean {close[0]!r}?" if close else ""
