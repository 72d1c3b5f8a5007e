"""What each folder may import, checked by reading the source."""

import ast
from functools import cache
from pathlib import Path, PurePosixPath

import pytest

import unified as un

ROOT = Path(__file__).parent.parent
PLUGINS = ("backends", "gradients", "conformance")
BACKENDS = ("numpy", "graph", "jax")
NEVER_IMPORTED = (*PLUGINS, "tests", "benchmarks", "examples", "torch")
OF_NAMED_TUPLES = {"_replace", "_asdict", "_fields", "_make"}
JAX_TRANSFORMS = (
    "grad", "value_and_grad", "vjp", "jvp", "vmap", "jacfwd", "jacrev", "jacobian", "hessian",
    "linearize",
)  # fmt: skip


def within(name, package):
    return f"{name}.".startswith(f"{package}.")


def imports(tree, path):
    """Yield the installed name of everything imported, its local name, and if it was relative."""
    package = path.parts[:-1] if path.parts[0] == "unified" else ("unified", *path.parts[:-1])
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name, alias.asname, False
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            for alias in node.names:
                name = ".".join(filter(None, [*base, node.module, alias.name]))
                yield name, alias.asname or alias.name, bool(node.level)


def import_faults(tree, path):
    folder = path.parts[0]
    home = ".".join(("unified", *path.parts[: 2 if folder == "backends" else 1]))
    for name, _, is_relative in imports(tree, path):
        if name.partition(".")[0] in NEVER_IMPORTED:
            yield f"imports {name}, which is not installed with the library"
        elif any(within(name, f"unified.{plugin}") for plugin in PLUGINS):
            is_shared = folder == "backends" and within(name, "unified.backends._shared")
            if not within(name, home) and not is_shared:
                yield f"imports {name} from another folder"
            elif not is_relative:
                yield f"imports {name} from its own folder by an absolute name"
        elif is_relative and folder != "unified":
            yield f"leaves its folder by a relative import of {name}"


def jax_faults(tree, path):
    imported = list(imports(tree, path))
    meanings = {local: name for name, local, _ in imported}
    names = [name for name, _, _ in imported]
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            names.append(f"{meanings.get(first, first)}.{rest}")
    is_for_users_code = path.name == "wrap_jax.py"  # whose derivatives are meant to be JAX's
    refused = ["_src"] if is_for_users_code else [*JAX_TRANSFORMS, "_src"]
    for name in names:
        if any(within(name, f"jax.{member}") for member in refused):
            yield f"uses {name}"


def branch_faults(tree, path):
    own = path.parts[1] if path.parts[0] == "backends" else None
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare | ast.MatchValue):
            for part in ast.walk(node):
                if isinstance(part, ast.Constant) and part.value in set(BACKENDS) - {own}:
                    yield f"branches on the name {part.value!r} in line {part.lineno}"


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def defined_members(tree):
    """Yield the names that the classes in a tree give to their methods and attributes."""
    for cls in [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]:
        for member in cls.body:
            if isinstance(member, ast.FunctionDef):
                yield member.name
            elif isinstance(member, ast.Assign | ast.AnnAssign):
                targets = getattr(member, "targets", None) or [member.target]
                yield from [target.id for target in targets if isinstance(target, ast.Name)]
        for node in ast.walk(cls):
            is_store = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if is_store and ast.unparse(node.value) == "self":
                yield node.attr


@cache
def members_in(folder):
    files = (ROOT / folder).rglob("*.py")
    return {name for file in files for name in defined_members(ast.parse(file.read_text("utf-8")))}


@cache
def private_members_of(class_name):
    """Return the private members of a public class, which a subclass must leave alone."""
    cls = getattr(un, class_name, None) or getattr(un.extend, class_name, None)
    bases = [x for x in getattr(cls, "__mro__", ()) if x.__module__.startswith("unified")]
    return {name for base in bases for name in vars(base) if is_private(name)}


def private_uses(tree, path):
    for name, _, is_relative in imports(tree, path):
        if within(name, "unified") and not is_relative and any(map(is_private, name.split("."))):
            yield name
    own = members_in(path.parts[0]) | set(defined_members(tree)) | OF_NAMED_TUPLES
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and is_private(node.attr) and node.attr not in own:
            yield node.attr
        elif isinstance(node, ast.ClassDef):
            for base in node.bases:
                hooks = private_members_of(ast.unparse(base).rpartition(".")[2])
                yield from hooks.intersection(defined_members(node))


def privacy_faults(tree, path):
    """The built-in backends and rules may do nothing that a plugin cannot."""
    if path.parts[0] in ("backends", "gradients"):
        for name in sorted(set(private_uses(tree, path))):
            yield f"uses {name}, which is private. Use unified or unified.extend"


def faults(source, path):
    tree, path = ast.parse(source), PurePosixPath(path)
    checks = (import_faults, jax_faults, branch_faults, privacy_faults)
    return [f"{path} {fault}" for check in checks for fault in check(tree, path)]


@pytest.mark.parametrize("folder", ["unified", *PLUGINS])
def test_the_source_keeps_the_rules(folder):
    files = sorted((ROOT / folder).rglob("*.py"))
    assert files
    found = [faults(file.read_text("utf-8"), file.relative_to(ROOT).as_posix()) for file in files]
    assert [fault for group in found for fault in group] == []


@pytest.mark.parametrize(
    ("path", "source", "fault"),
    [
        ("unified/a.py", "import unified.backends.numpy", "another folder"),
        ("unified/a.py", "from unified import gradients", "another folder"),
        ("unified/b/a.py", "def f():\n    from ..conformance import x", "another folder"),
        ("unified/a.py", "import gradients", "not installed"),
        ("gradients/a.py", "from tests import x", "not installed"),
        ("gradients/a.py", "from unified.backends import jax", "another folder"),
        ("gradients/a.py", "from unified.gradients.b import x", "absolute"),
        ("conformance/a.py", "from .._ops import x", "leaves its folder"),
        ("backends/graph/a.py", "from ..numpy import kernels", "another folder"),
        ("backends/graph/a.py", "import unified.backends.numpy.kernels", "another folder"),
        ("unified/a.py", "if context.name == 'jax': pass", "branches"),
        ("backends/jax/a.py", "x = 1 if name in ('jax', 'numpy') else 2", "branches"),
        ("gradients/a.py", "match name:\n    case 'graph': pass", "branches"),
        ("backends/jax/a.py", "import jax\njax.grad(f)", "uses jax.grad"),
        ("backends/jax/a.py", "import jax as j\ng = j.vmap", "uses jax.vmap"),
        ("conformance/a.py", "from jax import vjp as pull", "uses jax.vjp"),
        ("backends/jax/a.py", "from jax._src import core", "uses jax._src"),
        ("backends/jax/a.py", "from unified._interface.graph import Node", "private"),
        ("backends/jax/a.py", "import unified._support.quiet", "private"),
        ("gradients/a.py", "from unified import _ops", "private"),
        ("gradients/a.py", "from unified.extend import _LAZY", "private"),
        ("gradients/a.py", "x._handle.shape", "uses _handle"),
        ("gradients/a.py", "un._tensor", "uses _tensor"),
        ("backends/jax/a.py", "class A(un.Context):\n    _is_trace = True", "uses _is_trace"),
        ("gradients/a.py", "from ..backends._shared import x", "another folder"),
    ],
)
def test_a_violation_is_caught(path, source, fault):
    (found,) = faults(source, path)
    assert fault in found


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("unified/a.py", "import numpy\nimport_module('unified.backends.jax')"),
        ("gradients/a.py", "import unified as un\nfrom ._shared import x\nun.grad(f)"),
        ("backends/graph/a.py", "from . import b\nun.get_backend('numpy')"),
        ("backends/jax/a.py", "import jax\nif 'jax' in kernels: jax.jit(f)"),
        ("backends/jax/a.py", "from .._shared.types import Array\nnode._replace(op='add')"),
        ("backends/jax/a.py", "class A:\n    def _own(self, other): other._own(self)"),
    ],
)
def test_what_is_allowed_passes(path, source):
    assert faults(source, path) == []
