"""The core's own operations, which take their inputs as a tuple and their attributes as a dict.

They are operations like any other. But compiled code reaches them by a call in C, where `execute`
would unpack and pack its arguments again at each wrapper.
"""

from typing import Any

from unified._interface.context import Handles, Operation


class Memo:
    """What is known of an op with one output, for certain shapes, dtypes and attributes.

    Whoever runs the op with those again and again passes the same memo each time.
    """

    __slots__ = ("shape", "dtype", "note")

    def __init__(self, shape: Any, dtype: Any) -> None:
        self.shape = shape  # of the result
        self.dtype = dtype
        self.note: Any = None  # for the backend's operation


class DirectOperation:
    """An operation that does its work in `run`."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def execute(self, /, *inputs: Any, **attrs: Any) -> Handles:
        return self.run(inputs, attrs, None)

    def run(self, inputs: Handles, attrs: dict[str, Any], memo: Memo | None) -> Handles:
        """Like `execute`. It must not change `attrs`."""
        raise NotImplementedError


Operation.register(DirectOperation)  # a compiled class can have no base that is not compiled


def run_operation(
    operation: Any, inputs: Handles, attrs: dict[str, Any], memo: Memo | None
) -> Handles:
    """Run any operation."""
    if isinstance(operation, DirectOperation):
        direct = operation
        return direct.run(inputs, attrs, memo)
    return tuple(operation.execute(*inputs, **attrs))
