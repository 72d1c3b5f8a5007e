"""The errors. Each is also the built-in error that a NumPy user would catch."""


class UnifiedError(Exception):
    """The base of every error that this library raises."""

    __module__ = "unified"


class ShapeError(UnifiedError, ValueError):
    """Shapes do not fit."""

    __module__ = "unified"


class DTypeError(UnifiedError, TypeError):
    """A dtype does not fit, or a call has a form that the function does not take."""

    __module__ = "unified"


class ArgumentError(DTypeError):
    """An argument has the wrong Python type, such as a number where a function is expected."""

    __module__ = "unified"


class BoundsError(UnifiedError, IndexError):
    """An index, axis or label is out of range."""

    __module__ = "unified"


class DomainError(UnifiedError, ValueError, OverflowError):
    """An integer does not fit its dtype, or is raised to a negative power."""

    __module__ = "unified"


class TraceError(UnifiedError, TypeError):
    """A traced value is read, or used after its trace."""

    __module__ = "unified"


class GradientError(UnifiedError, ValueError):
    """A tape is misused, or a gradient rule returns the wrong thing."""

    __module__ = "unified"


class MissingGradientError(GradientError, LookupError):
    """An op between a source and a target has no gradient rule."""

    __module__ = "unified"


class AlreadyExistsError(UnifiedError, ValueError):
    """A name is taken."""

    __module__ = "unified"


class NotFoundError(UnifiedError, LookupError):
    """Nothing has the name that was asked for."""

    __module__ = "unified"


class BackendError(UnifiedError, RuntimeError):
    """A plugin is invalid, or a kernel failed."""

    __module__ = "unified"


class UnsupportedOpError(BackendError, NotImplementedError):
    """A backend lacks an op."""

    __module__ = "unified"


class FormatError(UnifiedError, ValueError):
    """A file is damaged, too new, or of another format."""

    __module__ = "unified"


class NumericsError(UnifiedError, FloatingPointError):
    """An op made a NaN or an infinity where that was being checked."""

    __module__ = "unified"
