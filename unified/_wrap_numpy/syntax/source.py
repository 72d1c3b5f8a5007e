"""Finding the source of a function, and compiling it rewritten, with its own file and lines."""

import __future__

import ast
import copy
import dis
import linecache
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

from unified._wrap_numpy.syntax.statements import PART, Statements
from unified._wrap_numpy.syntax.trees import HOOKS, assign, definition, parameters, placed

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

# Rewritten code has this among its constants.
_MARK = "rewritten by unified.wrap_numpy"
_FUTURE_FLAGS = __future__.annotations.compiler_flag


def is_rewritten(code: CodeType) -> bool:
    """Tell whether code came from `rewritten`, or was defined inside such code."""
    return bool(code.co_consts) and code.co_consts[-1] is _MARK


def rewritten(code: CodeType, namespace: dict[str, Any]) -> CodeType | None:
    """Return code that closes over the hooks too, or None if its source is gone or has changed."""
    linecache.lazycache(code.co_filename, namespace)
    return _rewritten(code, code.co_filename, code.co_qualname)


@lru_cache(1024)
def _rewritten(code: CodeType, file: str, qualified_name: str) -> CodeType | None:
    linecache.checkcache(file)
    for node, owner in _definitions(_parsed("".join(linecache.getlines(file))), None):
        first = min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))
        if first != code.co_firstlineno or getattr(node, "name", "<lambda>") != code.co_name:
            continue
        try:
            is_same = _fingerprint(_compiled(node, owner, code)) == _fingerprint(code)
        except SyntaxError:
            continue
        if is_same or _is_instrumented(code):
            new = _compiled(Statements().visit(copy.deepcopy(node)), owner, code)
            return _named(new, code.co_name).replace(co_qualname=qualified_name)
    return None


@lru_cache(16)
def _parsed(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return _parsed_cell(text)


def _parsed_cell(text: str) -> ast.Module:
    """A notebook's cell may have lines for the shell, such as `%time`."""
    lines = ["" if x.lstrip().startswith(("%", "!")) else x for x in text.split("\n")]
    try:
        return ast.parse("\n".join(lines))
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _definitions(tree: ast.AST, owner: str | None) -> Iterator[tuple[Definition, str | None]]:
    """Yield each function, with the name of the class around it, which private names depend on."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, Definition):
            yield node, owner
        yield from _definitions(node, node.name if isinstance(node, ast.ClassDef) else owner)


def _compiled(node: Definition, owner: str | None, like: CodeType) -> CodeType:
    """Compile a function inside another that binds its free variables, and return its code."""
    node = copy.copy(node)
    node.args = copy.copy(node.args)
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    if isinstance(node, ast.Lambda):
        statement: ast.stmt = assign("__function__", node)
    else:
        node.name, node.decorator_list, statement = "__function__", [], node
    if owner is not None:
        holder = ast.parse(f"class {owner}: pass").body[0]
        holder.body, statement = [statement], holder  # type: ignore[attr-defined]
    names = [HOOKS, *like.co_freevars]
    hidden: list[ast.stmt] = [ast.Global([owner])] if owner and owner not in names else []
    outer = definition("outer", parameters(*names), [*hidden, statement])
    module = ast.Module([placed(outer, node)], [])
    flags = like.co_flags & _FUTURE_FLAGS
    code = compile(module, like.co_filename, "exec", flags, dont_inherit=True)
    return next(x for x in _all_code(code) if x.co_name in ("__function__", "<lambda>"))


def _all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_code(constant)


def _fingerprint(code: CodeType) -> list[Any]:
    """Return the names, constants and operators in order. Other details depend on the context."""
    found: list[Any] = [code.co_varnames[: code.co_argcount]]
    for x in dis.get_instructions(code):
        if isinstance(x.argval, CodeType):
            found.append(_fingerprint(x.argval))
        elif x.opcode in dis.hasconst or x.opname == "LOAD_SMALL_INT":
            is_name = isinstance(x.argval, str) and "<locals>" in x.argval  # of a class in it
            is_set = isinstance(x.argval, frozenset)
            found.append(None if is_name else x.argval if is_set else repr(x.argval))
        elif isinstance(x.argval, str | tuple) or x.opname == "BINARY_OP":
            found.append(x.argval)
        elif x.opname.startswith("UNARY"):
            found.append(x.opname)
    return found


def _is_instrumented(code: CodeType) -> bool:
    """pytest rewrites assertions, with names that no source can have."""
    return any(name.startswith("@") for x in _all_code(code) for name in x.co_names)


def _named(code: CodeType, name: str) -> CodeType:
    """Mark code as rewritten, and give the parts of each function its name, for tracebacks."""
    constants = [
        _named(x, name if x.co_name.startswith(PART) else x.co_name)
        if isinstance(x, CodeType)
        else x
        for x in code.co_consts
    ]
    return code.replace(co_name=name, co_consts=(*constants, _MARK))
