"""Which variables may be read after a branch or a step of a loop, before they are bound again.

Only those must come out of a traced region. The others may be anything, and change their shapes.
"""

import ast
from collections.abc import Mapping
from typing import Any

from unified._wrap_numpy.syntax.trees import DEFINITIONS, in_scope, names_bound, names_read


class Liveness:
    """`after` has the live names at the end of each `if`, and of a step of each loop."""

    def __init__(self, body: list[ast.stmt], stop_flags: Mapping[ast.AST, str]) -> None:
        self.after: dict[ast.AST, set[str]] = {}
        self._stop_flags = stop_flags
        self._block(body, set(), _read_later(body))

    def _block(self, body: list[ast.stmt], live: set[str], always: set[str]) -> set[str]:
        for node in reversed(body):
            live = self._statement(node, live | always, always)
        return live | always

    def _statement(self, node: Any, live: set[str], always: set[str]) -> set[str]:
        if isinstance(node, ast.If):
            self.after[node] = live
            branches = [self._block(body, live, always) for body in (node.body, node.orelse)]
            return names_read(node.test).union(*branches)
        if isinstance(node, ast.For | ast.While):
            return self._loop(node, live, always)
        if isinstance(node, ast.Assign):
            plain = [x for x in node.targets if not any(map(_is_walrus, ast.walk(x)))]
            return (live - names_bound(*plain)) | names_read(node)
        if isinstance(node, ast.With):
            return self._block(node.body, live, always) | names_read(*node.items)
        if not isinstance(node, DEFINITIONS):  # a `try` may leave any block at any point
            parts = (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ()))
            blocks = [getattr(x, f, []) for x in parts for f in ("body", "orelse", "finalbody")]
            for block in blocks:
                others = [x for other in blocks if other is not block for x in other]
                self._block(block, live, always | live | names_read(*others))
        return live | names_read(node)

    def _loop(self, node: ast.For | ast.While, live: set[str], always: set[str]) -> set[str]:
        is_for = isinstance(node, ast.For)
        header = [node.target, node.iter] if isinstance(node, ast.For) else [node.test]
        exposed = self._block(node.body, set(), always)
        if is_for:
            exposed = (exposed - names_bound(header[0])) | always
        flags = {self._stop_flags[node]} if node in self._stop_flags else set()
        self.after[node] = at_head = live | exposed | flags | names_read(header[0])
        self._block(node.body, at_head, always)
        return at_head | names_read(*header)


def _is_walrus(node: ast.AST) -> bool:
    return isinstance(node, ast.NamedExpr)


def _read_later(body: list[ast.stmt]) -> set[str]:
    """Return the names that a function or a generator closes over, and may read at any time."""
    everything = list(in_scope(body))
    arguments = {x for node in everything if isinstance(node, ast.Call) for x in node.args}
    found: set[str] = set()
    for node in everything:
        if isinstance(node, ast.Lambda | ast.FunctionDef):
            inner = node.body if isinstance(node.body, list) else [node.body]
            shared = [x.names for x in in_scope(inner) if isinstance(x, ast.Nonlocal)]
            own = {x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg)} | names_bound(
                *inner
            )
            found |= names_read(*inner) - own.difference(*shared)
        elif isinstance(node, DEFINITIONS) or (
            type(node) is ast.GeneratorExp and node not in arguments
        ):
            found |= names_read(node)
    return found
