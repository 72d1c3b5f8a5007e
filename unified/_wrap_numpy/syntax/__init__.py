"""Rewriting the syntax tree of a function, so that it does all through `hooks`."""
