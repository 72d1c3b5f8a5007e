"""The example backends are written against the public API alone."""

import ast
from pathlib import Path

import pytest

import unified as un
from unified import extend

EXAMPLES = Path(__file__).parents[2] / "examples"


def names_beyond_the_public_api(source):
    """Yield private names, imports from inside `unified`, and uses of a library's gradients."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute | ast.Name):
            names = [ast.unparse(node)]
        elif isinstance(node, ast.FunctionDef):  # it could override a private method
            names = [node.name]
        else:
            continue
        for name in names:
            first, *rest = parts = name.split(".")
            if (
                any(part.startswith("_") and not part.endswith("__") for part in parts)
                or (first in ("un", "unified") and rest and rest[0] not in un.__all__)
                or ("extend" in rest[:1] and not set(rest[1:2]) <= set(extend.__all__))
                or any("grad" in part or part in ("backward", "vjp", "jvp") for part in parts)
            ):
                yield name


@pytest.mark.parametrize("package", ["torch_backend/unified_torch", "mlx_backend/unified_mlx"])
def test_it_uses_only_public_names_and_has_no_gradient_code(package):
    sources = sorted((EXAMPLES / package).glob("*.py"))
    assert sources
    found = [name for x in sources for name in names_beyond_the_public_api(x.read_text("utf-8"))]
    assert found == []


@pytest.mark.parametrize(
    "source",
    [
        "from unified._interface import context",
        "import unified.backends.numpy",
        "un.backends",
        "from unified.extend import Stack",
        "mx.vjp",
        "tensor._handle",
        "class Mine(un.Context):\n    _is_trace = True",
        "class Mine(un.Context):\n    def _take(self, array): ...",
        "torch.autograd.Function",
        "loss.backward()",
    ],
)
def test_the_check_of_names_catches(source):
    assert list(names_beyond_the_public_api(source))
