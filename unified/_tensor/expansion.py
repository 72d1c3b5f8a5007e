"""The operation of a composition that a backend has no kernel for."""

from typing import Any

from unified._interface.context import Context, Handles
from unified._interface.direct import DirectOperation, Memo
from unified._interface.stack import Stack, active_stack, root_stack
from unified._tensor.access import read
from unified._tensor.boxes import boxes
from unified._tensor.plans.following import call_planned


class Expansion(DirectOperation):
    """Runs the composition's body on the backend alone."""

    __slots__ = ("_body", "_backend")

    def __init__(self, name: str, body: Any, backend: Context) -> None:
        self.name, self._body, self._backend = name, body, backend

    def run(self, inputs: Handles, attrs: dict[str, Any], memo: Memo | None) -> Handles:
        return expand(self._body, root_stack(self._backend), inputs, attrs)


def expand(body: Any, stack: Stack, inputs: Handles, attrs: dict[str, Any]) -> Handles:
    """Run the body of a composition on `stack`."""
    if stack is active_stack():
        return (read(call_planned(body, boxes(inputs), attrs), stack),)
    return (read(stack.call(call_planned, body, boxes(inputs), attrs), stack),)
