"""Showing text that a user or a file chose."""


def printable(text: str) -> str:
    """Return a user's text with escapes for line breaks and for what would steer a terminal."""
    if text.isprintable():
        return text
    return "".join(x if x.isprintable() else repr(x)[1:-1] for x in text)


def printable_lines(message: str) -> str:
    """Like `printable`, for a message that has lines of its own."""
    return "\n".join(map(printable, message.split("\n")))
