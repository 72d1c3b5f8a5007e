"""The errors. Each is also the built-in error that a NumPy user would catch."""

from unified._printable import printable_lines


class UnifiedError(Exception):
    """The base of every error that this library raises."""

    __module__ = "unified"

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:  # tracebacks and pickles use the public name
            cls.__module__ = "unified"

    def __str__(self) -> str:  # a message may hold names that came from a file
        return printable_lines(super().__str__())


class ShapeError(UnifiedError, ValueError):
    """Shapes do not fit."""


class DTypeError(UnifiedError, TypeError):
    """A dtype does not fit, or a call has a form that the function does not take."""


class ArgumentError(DTypeError):
    """An argument has the wrong Python type, such as a number where a function is expected."""


class BoundsError(UnifiedError, IndexError):
    """An index, axis or label is out of range."""


class DomainError(UnifiedError, ValueError, OverflowError):
    """An integer does not fit its dtype, or is raised to a negative power."""


class TraceError(UnifiedError, TypeError):
    """A traced value is read, or used after its trace."""


class GradientError(UnifiedError, ValueError):
    """A tape is misused, or a gradient rule returns the wrong thing."""


class MissingGradientError(GradientError, LookupError):
    """An op between a source and a target has no gradient rule."""


class AlreadyExistsError(UnifiedError, ValueError):
    """A name is taken."""


class NotFoundError(UnifiedError, LookupError):
    """Nothing has the name that was asked for."""


class BackendError(UnifiedError, RuntimeError):
    """A plugin is invalid, or a kernel failed."""


class UnsupportedOpError(BackendError, NotImplementedError):
    """A backend lacks an op."""


class FormatError(UnifiedError, ValueError):
    """A file is damaged, too new, or of another format."""


class NumericsError(UnifiedError, FloatingPointError):
    """An op made a NaN or an infinity where that was being checked."""


class MeaningWarning(UserWarning):
    """This line ran, and does not do what its author likely meant."""

    __module__ = "unified"


def check_functions(op: str, *functions: object) -> None:
    """Refuse an argument that cannot be called."""
    for fn in functions:
        if not callable(fn):
            raise ArgumentError(f"{op}: expected a function; got {fn!r:.60}.")
