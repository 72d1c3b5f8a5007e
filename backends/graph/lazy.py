"""Nodes that wait to be run, and running them."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import unified as un
from unified.extend import Node, kernel_failure, user_source

from .._shared.kernels import quiet
from .._shared.types import Array, Kernel

# A node runs unasked once the longest path of waiting nodes that ends in it holds this many bytes.
# Each node counts for a share, so a loop that reads nothing still has flat memory.
_MAX_BACKLOG = 1 << 22
_MAX_WAITING_DEPTH = 64

_next_number = itertools.count().__next__
_running = threading.RLock()  # threads may share nodes, and a custom kernel may read a tensor


def _forget_other_threads() -> None:
    global _running
    _running = threading.RLock()  # a node that one of them was running simply runs again


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)


class LazyNode:
    """An op with its operands until it has run, and afterwards only its results."""

    __slots__ = ("op", "number", "source", "kernel", "operands", "attrs", "backlog", "results")

    op: str
    number: int
    operands: Sequence[tuple[LazyNode, int]]  # a node, and which of its outputs
    results: tuple[Array, ...] | None
    backlog: int

    @classmethod
    def pending(
        cls,
        op: str,
        kernel: Kernel,
        operands: Sequence[tuple[LazyNode, int]],
        attrs: Mapping[str, Any],
    ) -> LazyNode:
        """Return a node that will run when a result is read, or when too much waits behind it."""
        node = cls()
        node.op, node.number, node.results = op, _next_number(), None
        node._wait(kernel, operands, attrs)
        return node

    @property
    def name(self) -> str:
        """The op, and a number that is unique in the process."""
        return f"{self.op}_{self.number}"

    def _wait(
        self, kernel: Kernel, operands: Sequence[tuple[LazyNode, int]], attrs: Mapping[str, Any]
    ) -> None:
        self.kernel, self.operands, self.attrs, self.source = kernel, operands, attrs, user_source()
        deepest = held = 0
        for operand, index in operands:
            if operand.results is not None:
                held += operand.results[index].nbytes
            elif operand.backlog > deepest:
                deepest = operand.backlog
        self.backlog = deepest + held + _MAX_BACKLOG // _MAX_WAITING_DEPTH
        # With nothing waiting before it, a node holds only what its caller has at hand anyway.
        if deepest and self.backlog > _MAX_BACKLOG:
            for operand, _ in operands:  # not this one yet: its caller still holds its operands
                evaluate(operand)
            self.backlog = held + _MAX_BACKLOG // _MAX_WAITING_DEPTH

    def _run(self) -> None:
        kernel, operands, attrs = self.kernel, self.operands, self.attrs
        if self.results is not None:  # a signal handler has read it meanwhile
            return
        arrays = [node.results[index] for node, index in operands]  # type: ignore[index]
        try:
            result = kernel(*arrays, **attrs)
        except MemoryError:
            raise
        except un.UnifiedError as error:
            error.args = (str(error).partition("\n  at ")[0],)
            self._blame(error)
            raise
        except Exception as error:
            raise self._blame(kernel_failure("graph", self.op, error)) from error
        self._finish(tuple(map(np.asarray, result if type(result) is tuple else (result,))))

    def _blame(self, error: un.UnifiedError) -> un.UnifiedError:
        return Node(self.name, self.op, (), (), {}, self.source).blame(error)

    def _finish(self, results: tuple[Array, ...]) -> None:
        self.results, self.operands, self.attrs, self.backlog = results, (), {}, 0


def constant(array: Array) -> LazyNode:
    """Return a node that has run already."""
    node = LazyNode()
    node.op, node.number, node.results = "constant", _next_number(), (array,)
    return node


def evaluate(node: LazyNode) -> tuple[Array, ...]:
    """Return the results of a node, first running all that they need."""
    if node.results is None:
        lock = _running
        try:  # in Python 3.14, Ctrl-C at the start of a `with` block would leave the lock shut
            lock.acquire()
            quiet().run(_run_in_order, _waiting_for(node))
        finally:
            try:  # noqa: SIM105  # and so would Ctrl-C in `suppress`
                lock.release()
            except RuntimeError:  # it was still waiting
                pass
    assert node.results is not None
    return node.results


def _waiting_for(last: LazyNode) -> list[LazyNode]:
    """Return the nodes that have yet to run for `last`, the newest first."""
    found: dict[int, LazyNode] = {}
    stack = [last]
    while stack:
        node = stack.pop()
        if node.results is None and node.number not in found:
            found[node.number] = node
            stack.extend([operand for operand, _ in node.operands])
    return [found[number] for number in sorted(found, reverse=True)]


def _run_in_order(nodes: list[LazyNode]) -> None:
    while nodes:  # popping frees each result as soon as its last user has run
        node = nodes.pop()
        if node.results is None:
            node._run()
