"""Replacing `break`, `continue` and early `return` by flags, which a graph can carry.

A jump sets flags, and what follows it runs under `if not flag`.
"""

import ast
from itertools import count
from typing import Any, NamedTuple

from unified._wrap_numpy.syntax.trees import assign, hook, in_scope, load, placed, thunk

RESULT, HAS_RETURNED = "__result__", "__has_returned__"

_LOOPS = (ast.For, ast.While)
_JUMPS = (ast.Break, ast.Continue, ast.Return)


class _Flags(NamedTuple):
    skips: str  # the rest of this step
    stops: str  # the loop


def can_lower(body: list[ast.stmt]) -> bool:
    """A jump out of `finally` drops an exception, which a flag would not."""
    finals = [x for node in in_scope(body) for x in getattr(node, "finalbody", ())]
    return not any(isinstance(node, _JUMPS) for node in in_scope(finals))


class Jumps:
    """Lowers the body of one function. `stop_flags` has the flag of each loop that needs one."""

    def __init__(self) -> None:
        self.stop_flags: dict[ast.AST, str] = {}
        self._numbers = count()
        self._loops: list[_Flags] = []
        self._lowers_returns = False

    def lowered(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """Return the body without jumps out of loops and branches."""
        nested = [node for node in in_scope(body) if isinstance(node, (ast.If, *_LOOPS))]
        self._lowers_returns = any(isinstance(node, ast.Return) for node in in_scope(nested))
        lowered = self._block(body)
        if not self._lowers_returns:
            return lowered
        end = ast.Return(hook("returned", load(HAS_RETURNED), thunk(load(RESULT))))
        return [placed(assign(HAS_RETURNED, False), body[0]), *lowered, placed(end, body[-1])]

    def _block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        lowered: list[ast.stmt] = []
        for index, node in enumerate(body):
            rest = body[index + 1 :]
            if not self._may_jump([node]):
                lowered += self._statement(node)
                continue
            if isinstance(node, ast.If) and _always_leaves(node.body):
                node.orelse, rest = node.orelse + rest, []
            elif isinstance(node, ast.If) and _always_leaves(node.orelse):
                node.body, rest = node.body + rest, []
            return [*lowered, *self._statement(node), *self._guarded(rest)]
        return lowered

    def _guarded(self, body: list[ast.stmt], flag: str | None = None) -> list[ast.stmt]:
        if not body:
            return []
        flag = flag or (self._loops[-1].skips if self._loops else HAS_RETURNED)
        return [placed(ast.If(ast.UnaryOp(ast.Not(), load(flag)), self._block(body), []), body[0])]

    def _statement(self, node: Any) -> list[ast.stmt]:
        if isinstance(node, _LOOPS):
            return self._loop(node)
        if isinstance(node, ast.Return) and self._lowers_returns:
            flags = [HAS_RETURNED, *[flag for loop in self._loops for flag in loop]]
            result = assign(RESULT, node.value or ast.Constant(None))
            return [placed(x, node) for x in (result, *[assign(flag, True) for flag in flags])]
        if isinstance(node, ast.Break | ast.Continue):
            own = self._loops[-1] if isinstance(node, ast.Break) else self._loops[-1][:1]
            return [placed(assign(flag, True), node) for flag in own]
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return [node]
        is_try = hasattr(node, "handlers")
        guards_else = is_try and self._may_jump(node.body)
        for part in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            for field in ("body", "orelse", "finalbody"):
                if block := getattr(part, field, None):
                    is_guarded = guards_else and field == "orelse"
                    setattr(part, field, (self._guarded if is_guarded else self._block)(block))
        return [node]

    def _loop(self, node: ast.For | ast.While) -> list[ast.stmt]:
        number = next(self._numbers)
        flags = _Flags(f"__skips_{number}__", f"__stops_{number}__")
        stops, skips = self._may_jump(node.body, (ast.Break,)), self._may_jump(node.body)
        self._loops.append(flags)
        node.body = [placed(assign(flags.skips, False), node)] * skips + self._block(node.body)
        self._loops.pop()
        orelse, node.orelse = node.orelse, []
        if not stops:
            return [node, *self._block(orelse)]
        self.stop_flags[node] = flags.stops
        return [placed(assign(flags.stops, False), node), node, *self._guarded(orelse, flags.stops)]

    def _may_jump(
        self, body: list[ast.stmt], kinds: tuple[type, ...] = (ast.Break, ast.Continue)
    ) -> bool:
        """Tell whether some statements may leave their block: by `return`, or one of `kinds`."""
        everything = list(in_scope(body))
        if self._lowers_returns and any(isinstance(node, ast.Return) for node in everything):
            return True
        inner = {x for node in everything if isinstance(node, _LOOPS) for x in in_scope(node.body)}
        return any(isinstance(node, kinds) and node not in inner for node in everything)


def _always_leaves(body: list[ast.stmt]) -> bool:
    last = body[-1] if body else None
    if isinstance(last, ast.If):
        return _always_leaves(last.body) and _always_leaves(last.orelse)
    return isinstance(last, _JUMPS)
