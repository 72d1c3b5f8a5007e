"""Hints for a mistyped name."""

from collections.abc import Iterable


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """Return a sentence that names the closest of `known`, or nothing if none is close."""
    from difflib import get_close_matches

    close = get_close_matches(str(name), list(known))
    close.sort(key=lambda match: sorted(match) != sorted(str(name)))  # swapped letters come first
    return f" Did you mean {close[0]!r}?" if close else ""
