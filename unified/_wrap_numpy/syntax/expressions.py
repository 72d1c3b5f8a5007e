"""Rewriting expressions and simple statements into calls of `hooks`."""

import ast
import copy
import sys
from typing import Any

from unified._wrap_numpy.syntax.trees import HOOKS, assign, hook, load, placed, thunk

TEMPORARY = "__temporary"  # the start of names that live for one statement

_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and", ast.BitOr: "or",
    ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift",
}  # fmt: skip
_OUTPUT = frozenset({"print", "warn", "debug", "info", "warning", "error"})
_BOUND_TO_FRAME = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)


class Expressions(ast.NodeTransformer):
    """If `defers`, it may put a part of an expression into a lambda, for a traced condition."""

    defers = True
    first_parameter: str | None = None  # of the method that is being rewritten

    def visit(self, node: ast.AST) -> Any:
        found = super().visit(node)
        if hasattr(node, "lineno"):
            for new in found if isinstance(found, list) else [found]:
                if new is not node:
                    placed(new, node)
        return found

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return hook("lifted", node) if isinstance(node.ctx, ast.Load) and node.id != HOOKS else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        node.value = placed(hook("attributes", self.visit(node.value)), node)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        node.value = placed(hook("items", self.visit(node.value)), node)
        node.slice = self.visit(node.slice)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        fn = node.func
        if isinstance(fn, ast.Attribute) and getattr(fn.value, "id", None) == HOOKS:
            node.args[0] = self.visit(node.args[0])
            return node
        if getattr(fn, "id", None) == "super" and not node.args and self.first_parameter:
            node.args = [placed(load(name), node) for name in ("__class__", self.first_parameter)]
        self.generic_visit(node)
        node.func = placed(hook("callee", node.func), node)
        return hook("lifted", node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return hook("binary", ast.Constant(_OPERATORS[type(node.op)]), node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return hook("negated", self.condition(node.operand))
        name = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}[type(node.op)]
        is_literal = isinstance(node.operand, ast.Constant)
        return node if is_literal else hook("unary", ast.Constant(name), self.visit(node.operand))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        if not self._can_defer(node):
            return self.generic_visit(node)
        return self._chained(node.op, list(map(self.visit, node.values)))

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if not self._can_defer(node):
            return self.generic_visit(node)
        choices = [thunk(self.visit(x)) for x in (node.body, node.orelse)]
        return hook("either", self.condition(node.test), *choices)

    def visit_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) == 1 and isinstance(node.ops[0], ast.Is | ast.IsNot):
            sides = [node.left, *node.comparators]
            same = hook("identical", *[x if type(x) is ast.Name else self.visit(x) for x in sides])
            return same if isinstance(node.ops[0], ast.Is) else hook("negated", same)
        is_chain = len(node.ops) > 1 and self._can_defer(node)
        self.generic_visit(node)
        if not is_chain:
            return node
        a, b = load("a"), load("b")
        tests = [ast.Compare(a, [op], [b]) for op in node.ops]
        both = ast.arguments([], [ast.arg("a"), ast.arg("b")], None, [], [], None, [])
        links = [
            part
            for test, operand in zip(tests, node.comparators, strict=True)
            for part in (ast.Lambda(both, test), thunk(operand))
        ]
        return hook("compared", node.left, *links)

    def condition(self, node: ast.expr) -> ast.expr:
        """Rewrite an expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp) and self._can_defer(node):
            return placed(self._chained(node.op, list(map(self.condition, node.values))), node)
        return placed(hook("truth", self.visit(node)), node)

    def _chained(self, op: ast.boolop, values: list[ast.expr]) -> ast.expr:
        if len(values) == 1:
            return values[0]
        name = "both" if isinstance(op, ast.And) else "one_of"
        return hook(name, values[0], thunk(self._chained(op, values[1:])))

    def _can_defer(self, node: ast.expr) -> bool:
        return self.defers and not any(isinstance(x, _BOUND_TO_FRAME) for x in ast.walk(node))

    def _display(self, node: ast.expr) -> ast.expr:
        self.generic_visit(node)
        is_target = not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        return node if is_target else hook("made", node)

    visit_List = visit_Dict = visit_Set = _display
    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _display

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        self.generic_visit(node)
        if not node.is_async:
            node.iter = placed(hook("unrolled", node.iter), node.iter)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        """`a[k] += b` becomes `t = a; u = k; t[u] = update(t[u], b)`."""
        target: Any = self.visit(node.target)
        steps: list[ast.stmt] = []
        if isinstance(target, ast.Name):
            old: ast.expr = hook("lifted", load(target.id))
        else:
            steps.append(assign(f"{TEMPORARY}_owner__", target.value))
            target.value = placed(load(f"{TEMPORARY}_owner__"), node)
            if isinstance(target, ast.Subscript):
                keys = ast.Attribute(load(HOOKS), "keys", ast.Load())
                key = ast.Subscript(keys, target.slice, ast.Load())
                steps.append(assign(f"{TEMPORARY}_key__", key))
                target.slice = placed(load(f"{TEMPORARY}_key__"), node)
            old = type(target)(**{**dict(ast.iter_fields(target)), "ctx": ast.Load()})
        new = hook("updated", ast.Constant(_OPERATORS[type(node.op)]), old, self.visit(node.value))
        return [*steps, ast.Assign([target], new)]

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        can_defer = node.exc is not None and self._can_defer(node.exc)
        self.generic_visit(node)
        if can_defer and node.exc is not None:
            node.exc = placed(hook("raised", thunk(node.exc)), node)
        return node

    def visit_Assert(self, node: ast.Assert) -> Any:
        if sys.flags.optimize or not self._can_defer(node.test):
            return self.generic_visit(node)
        messages = [thunk(self.visit(node.msg))] if node.msg else []
        return ast.Expr(hook("asserted", self.condition(node.test), *messages))

    def visit_Try(self, node: ast.Try) -> ast.stmt:
        kinds = [handler.type or load("BaseException") for handler in node.handlers]
        for handler in node.handlers:
            handler.type = None
        self.generic_visit(node)
        for handler, kind in zip(node.handlers, kinds, strict=True):
            handler.type = placed(kind, handler)
            handler.body.insert(0, placed(ast.Expr(hook("handling")), handler))
        if kinds:
            manager = hook("catching", thunk(ast.Tuple(kinds, ast.Load())))
            node.body = [placed(ast.With([ast.withitem(manager)], node.body), node)]
        return node

    def visit_With(self, node: ast.With) -> ast.stmt:
        self.generic_visit(node)
        for item in node.items:
            item.context_expr = placed(hook("managed", item.context_expr), item.context_expr)
        return node

    def visit_Expr(self, node: ast.Expr) -> Any:
        fn = node.value.func if isinstance(node.value, ast.Call) else None
        path = [x for x in ast.walk(fn) if isinstance(x, ast.expr)] if fn else []
        is_named = all(isinstance(x, ast.Name | ast.Attribute) for x in path)
        name = getattr(fn, "id", None) or getattr(fn, "attr", None)
        if fn is None or name not in _OUTPUT or not is_named or not self._can_defer(node.value):
            return self.generic_visit(node)
        return ast.Expr(hook("output", copy.deepcopy(fn), thunk(self.visit(node.value))))

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        self.generic_visit(node)
        node.subject = placed(hook("matched", node.subject), node.subject)
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.match_case:
        pattern, node.pattern = node.pattern, ast.MatchAs()  # its names must stay as they are
        self.generic_visit(node)
        node.pattern = pattern
        return node

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return node  # with its annotation as it is
