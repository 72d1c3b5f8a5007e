"""Small helpers for reading and building syntax trees."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

Tree = TypeVar("Tree", bound=ast.AST)

HOOKS = "__unified__"  # the name by which rewritten code knows the module `hooks`

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield nodes and all below them, but not what is inside a function or a class."""
    for node in nodes:
        yield node
        if not isinstance(node, DEFINITIONS):
            yield from in_scope(ast.iter_child_nodes(node))


def names_read(*nodes: ast.AST | None) -> set[str]:
    """Return the names whose values some code may read, also in functions that it defines."""
    found = set()
    for node in (x for tree in nodes if tree is not None for x in ast.walk(tree)):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            found.add(node.id)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            found.add(node.target.id)
    return found


def names_bound(*nodes: ast.AST) -> set[str]:
    """Return the names that some code may bind or delete in its own scope."""
    everything = list(in_scope(nodes))
    targets = [node.target for node in everything if isinstance(node, ast.comprehension)]
    private = {id(node) for target in targets for node in ast.walk(target)}
    found: set[Any] = set()
    for node in everything:
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load) and id(node) not in private:
                found.add(node.id)
        elif isinstance(node, ast.alias):
            found.add(node.asname or node.name.partition(".")[0])
        else:  # a definition, a handler or a pattern
            found.update(getattr(node, field, None) for field in ("name", "rest"))
    return {name for name in found if isinstance(name, str)}


def placed(node: Tree, like: Any) -> Tree:
    """Return a new node with the position of another, for tracebacks."""
    for part in ast.walk(node):
        if "lineno" in part._attributes and not hasattr(part, "lineno"):
            ast.copy_location(part, like)
    return node


def load(name: str) -> ast.Name:
    """Return the expression `name`."""
    return ast.Name(name, ast.Load())


def assign(name: str, value: ast.expr | bool) -> ast.Assign:
    """Return the statement `name = value`."""
    value = ast.Constant(value) if isinstance(value, bool) else value
    return ast.Assign([ast.Name(name, ast.Store())], value)


def hook(name: str, *arguments: ast.expr) -> ast.Call:
    """Return a call of a function in `hooks`."""
    return ast.Call(ast.Attribute(load(HOOKS), name, ast.Load()), list(arguments), [])


def thunk(body: ast.expr) -> ast.Lambda:
    """Return `lambda: body`."""
    return ast.Lambda(parameters(), body)


def parameters(*names: str) -> ast.arguments:
    """Return the parameters of a function."""
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def definition(name: str, arguments: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    """Return the statement `def name(arguments): body`."""
    node = ast.parse(f"def {name}(): pass").body[0]  # its fields differ between versions of Python
    assert isinstance(node, ast.FunctionDef)
    node.args, node.body = arguments, body or [ast.Pass()]
    for attribute in node._attributes:
        delattr(node, attribute)
    return node
