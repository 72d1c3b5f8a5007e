"""Pickling what a decorator has put in the place of a function."""

import sys


def name_for_pickle(wrapper: object) -> str | None:
    """Return the name under which pickle would look for the function, if `wrapper` has taken it."""
    name: str = getattr(wrapper, "__qualname__", "")
    holder: object = sys.modules.get(wrapper.__module__)
    for part in name.split("."):
        holder = getattr(holder, part, None)
    return name if holder is wrapper else None
