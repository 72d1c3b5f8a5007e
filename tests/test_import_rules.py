"""What each folder may import, checked by reading the source."""

import ast
from pathlib import Path, PurePosixPath

import pytest

ROOT = Path(__file__).parent.parent
PLUGINS = ("backends", "gradients", "conformance")
BACKENDS = ("numpy", "graph", "jax")
NEVER_IMPORTED = (*PLUGINS, "tests", "benchmarks", "examples", "torch")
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
    for name in names:
        if any(within(name, f"jax.{member}") for member in (*JAX_TRANSFORMS, "_src")):
            yield f"uses {name}"


def branch_faults(tree, path):
    own = path.parts[1] if path.parts[0] == "backends" else None
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare | ast.MatchValue):
            for part in ast.walk(node):
                if isinstance(part, ast.Constant) and part.value in set(BACKENDS) - {own}:
                    yield f"branches on the name {part.value!r} in line {part.lineno}"


def faults(source, path):
    tree, path = ast.parse(source), PurePosixPath(path)
    checks = (import_faults, jax_faults, branch_faults)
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
    ],
)
def test_what_is_allowed_passes(path, source):
    assert faults(source, path) == []
