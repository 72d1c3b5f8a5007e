"""The operation of a composition that a backend has no kernel for."""

from typing import Any

from unified._interface.context import Context, Handles
from unified._interface.direct import DirectOperation, Memo
from unified._interface.stack import active_stack, root_stack
from unified._tensor.access import read
from unified._tensor.boxes import box
from unified._tensor.plans.following import call_planned


class Expansion(DirectOperation):
    """Runs the composition's body on the backend alone."""

    __slots__ = ("_body", "_backend")

    def __init__(self, name: str, body: Any, backend: Context) -> None:
        self.name, self._body, self._backend = name, body, backend

    def run(self, inputs: Handles, attrs: dict[str, Any], memo: Memo | None) -> Handles:
        stack, arguments = root_stack(self._backend), tuple([box(x) for x in inputs])
        if stack is active_stack():
            return (read(call_planned(self._body, arguments, attrs), stack),)
        return (read(stack.call(call_planned, self._body, arguments, attrs), stack),)
