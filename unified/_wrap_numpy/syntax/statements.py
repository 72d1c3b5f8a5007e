"""Rewriting a function: the bodies of its loops and branches become functions that `hooks` calls.

They share its variables by `nonlocal`. A hook is told of variables by a lambda that names them,
and reaches them through the cells of its closure.
"""

import ast
from collections.abc import Iterable
from typing import Any, NamedTuple

from unified._wrap_numpy.syntax import jumps
from unified._wrap_numpy.syntax.expressions import Expressions
from unified._wrap_numpy.syntax.liveness import Liveness
from unified._wrap_numpy.syntax.trees import (
    definition,
    hook,
    in_scope,
    load,
    names_bound,
    names_read,
    parameters,
    placed,
    thunk,
)

PART = "__part"  # the start of the names of the functions that are split off

_SUSPENDING = (ast.Yield, ast.YieldFrom, ast.Await)
_LOOKING_AT_FRAMES = frozenset({"locals", "vars", "eval", "exec"})


class _Scope(NamedTuple):
    """A function that is being rewritten. Without `live_after`, its control flow stays Python's."""

    globals: set[str]
    nonlocals: set[str]
    live_after: dict[ast.AST, set[str]] | None = None
    stop_flags: dict[ast.AST, str] | None = None


class Statements(Expressions):
    """Rewrites a function definition or a lambda, and all in it."""

    def __init__(self) -> None:
        self._scope = _Scope(set(), set())

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.stmt:
        node.decorator_list = [
            placed(hook("callee", self.visit(x)), x) for x in node.decorator_list
        ]
        node.args = self.visit(node.args)
        outer = self._scope, self.defers, self.first_parameter
        named = [*node.args.posonlyargs, *node.args.args]
        self.defers, self.first_parameter = True, named[0].arg if named else None
        docstring = node.body[: ast.get_docstring(node) is not None]
        node.body = [*docstring, *self._function_body(node)]
        self._scope, self.defers, self.first_parameter = outer
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.stmt:
        outer = self._scope, self.defers
        self._scope, self.defers = _Scope(set(), set()), False
        methods = (ast.FunctionDef, ast.AsyncFunctionDef)
        node.body = [self.visit(x) if isinstance(x, methods) else x for x in node.body]
        self._scope, self.defers = outer
        return node

    def _function_body(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.stmt]:
        everything = list(in_scope(node.body))
        declared = (
            {name for x in everything if isinstance(x, ast.Global) for name in x.names},
            {name for x in everything if isinstance(x, ast.Nonlocal) for name in x.names},
        )
        self._scope, body = _Scope(*declared), node.body
        is_plain = isinstance(node, ast.FunctionDef) and jumps.can_lower(body)
        suspends = any(isinstance(x, _SUSPENDING) for x in everything)
        if is_plain and not suspends and not _LOOKING_AT_FRAMES & names_read(*body):
            lowering = jumps.Jumps()
            body = lowering.lowered(body)
            live_after = Liveness(body, lowering.stop_flags).after
            self._scope = _Scope(*declared, live_after, lowering.stop_flags)
        # An annotation makes a name local without binding it, so that the parts can share it.
        own = sorted(names_bound(*body).difference(*declared))
        marks = [ast.AnnAssign(ast.Name(x, ast.Store()), ast.Constant(0), None, 1) for x in own]
        header = [*self._declarations(self._scope.globals | self._scope.nonlocals), *marks]
        return [*[placed(x, node) for x in header], *self._block(body)]

    def _block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        rewritten = [self.visit(node) for node in body]
        return [x for found in rewritten for x in (found if isinstance(found, list) else [found])]

    def _declarations(self, names: set[str]) -> list[ast.stmt]:
        groups = (ast.Global, self._scope.globals), (ast.Nonlocal, names - self._scope.globals)
        return [kind(sorted(group)) for kind, group in groups if group]

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> ast.stmt:
        return ast.Pass()  # each part declares its names at its top

    visit_Nonlocal = visit_Global

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        plain = ast.Pass() if node.value is None else ast.Assign([node.target], node.value)
        return self.visit(placed(plain, node))

    def visit_Assign(self, node: ast.Assign) -> Any:
        return [*self._side_effects(node), self.generic_visit(node)]

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        return [*self._side_effects(node), *super().visit_AugAssign(node)]

    def _side_effects(self, node: ast.stmt) -> list[ast.stmt]:
        shared = sorted(names_bound(node) & (self._scope.globals | self._scope.nonlocals))
        return [ast.Expr(hook("side_effect", ast.Constant(name))) for name in shared]

    def visit_If(self, node: ast.If) -> Any:
        if self._scope.live_after is None:
            return self.generic_visit(node)
        variables = self._variables(node, [*node.body, *node.orelse])
        parts = [self._part("yes", node.body), self._part("no", node.orelse)]
        call = hook("branch", self.condition(node.test), *[load(x.name) for x in parts], *variables)
        return _at_header([*parts, ast.Expr(call)], node.test)

    def visit_While(self, node: ast.While) -> Any:
        if self._scope.live_after is None:
            return self.generic_visit(node)
        variables = self._variables(node, [node])
        test = self._part("test", [], names_bound(node.test))
        test.body.append(ast.Return(self.condition(node.test)))
        step = self._part("step", node.body)
        call = hook("repeat", load(test.name), load(step.name), self._stop(node), *variables)
        return _at_header([test, step, ast.Expr(call)], node.test)

    def visit_For(self, node: ast.For) -> Any:
        if self._scope.live_after is None:
            node.iter = placed(hook("unrolled", self.visit(header := node.iter)), header)
            node.body, node.orelse = self._block(node.body), self._block(node.orelse)
            return node
        variables = self._variables(node, [node.target, *node.body])
        step = self._part(
            "step", [placed(ast.Assign([node.target], load("__item__")), node), *node.body]
        )
        step.args = parameters("__item__")
        header = node.iter
        call = hook("for_each", self._steps(header), load(step.name), self._stop(node), *variables)
        return _at_header([step, ast.Expr(call)], header)

    def _steps(self, node: ast.expr) -> ast.expr:
        """In a loop's header, `zip` and its like may give steps that a traced counter indexes."""
        if not isinstance(node, ast.Call) or getattr(node.func, "id", None) == "super":
            return self.visit(node)  # type: ignore[no-any-return]
        fn = hook("stepping", self.visit(node.func))
        arguments = list(map(self._steps, node.args))
        return placed(ast.Call(fn, arguments, list(map(self.visit, node.keywords))), node)

    def _part(self, role: str, body: list[ast.stmt], bound: Iterable[str] = ()) -> ast.FunctionDef:
        header = self._declarations(names_bound(*body).union(bound))
        return definition(f"{PART}_{role}__", parameters(), [*header, *self._block(body)])

    def _variables(self, node: ast.AST, parts: list[Any]) -> list[ast.expr]:
        """Return lambdas that name what some parts bind, and what of that is live afterwards."""
        assert self._scope.live_after is not None
        bound = names_bound(*parts) - self._scope.globals
        groups = bound, bound & self._scope.live_after[node]
        return [thunk(ast.Tuple(list(map(load, sorted(names))), ast.Load())) for names in groups]

    def _stop(self, loop: ast.AST) -> ast.expr:
        flag = (self._scope.stop_flags or {}).get(loop)
        return ast.Constant(None) if flag is None else thunk(load(flag))


def _at_header(statements: list[Any], header: ast.expr) -> list[ast.stmt]:
    return [placed(statement, header) for statement in statements]
