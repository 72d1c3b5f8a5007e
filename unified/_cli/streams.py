"""Keeping output readable, whatever the text holds and wherever it goes."""

import io
import os
import re
import sys

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Return `text` with its control characters spelt out, so that no terminal obeys them."""
    return _CONTROL_CHARACTER.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def escape_what_cannot_be_encoded() -> None:
    """Make stdout write an escape for a character that its encoding lacks, as stderr does."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def discard_what_cannot_be_written() -> None:
    """Point each closed pipe at the null device, or Python's last flush would fail aloud."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except BrokenPipeError:
            with open(os.devnull, "wb") as null:
                os.dup2(null.fileno(), stream.fileno())
