"""What is public stays for good, so a change to it has to be made on purpose."""

import ast
import difflib
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import unified as un
from tests import public_api

ROOT = Path(__file__).parent.parent


def in_a_new_process(code):
    run = subprocess.run(
        [sys.executable, "-W", "error", "-c", code], cwd=ROOT, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_the_interface_is_the_pinned_one():
    pinned, found = public_api.PINNED.read_text("utf-8"), public_api.describe()
    changes = difflib.unified_diff(pinned.splitlines(), found.splitlines(), n=0, lineterm="")
    assert found == pinned, "\n".join([*changes, "If meant: python -m tests.public_api"])


@pytest.mark.parametrize("name", public_api.MODULES)
def test_a_module_shows_only_what_it_exports(name):
    module = import_module(name)
    shown = [member for member in dir(module) if not member.startswith("_")]
    assert shown == sorted(member for member in module.__all__ if not member.startswith("_"))


@pytest.mark.parametrize("name", [*public_api.MODULES, "unified._cli", "unified.__main__"])
def test_a_module_imports_first_and_has_every_name(name):
    in_a_new_process(f"from {name} import *")


def test_each_lazy_name_loads_first():
    in_a_new_process("""
import sys
import unified

for name in [name for name in unified.__all__ if name not in vars(unified)]:
    for module in [module for module in sys.modules if module.partition(".")[0] == "unified"]:
        del sys.modules[module]
    getattr(__import__("unified"), name)
""")


def test_listing_the_ops_loads_every_module_that_defines_one():
    missed = in_a_new_process("""
import importlib, pkgutil
import unified
from unified._interface.definitions import DEFINITIONS

listed = set(DEFINITIONS)
roots = [x.name for x in pkgutil.iter_modules(unified.__path__[:1]) if x.name[0] == "_"]
roots.remove("_bridges")  # it would import JAX, and no file or backend can name its ops
roots.remove("_scipy")  # each of its ops loads by its name; see test_scipy_programs.py
for root in [*roots, "backends", "gradients", "conformance"]:
    package = importlib.import_module(f"unified.{root}")
    for module in pkgutil.walk_packages(getattr(package, "__path__", []), f"unified.{root}."):
        importlib.import_module(module.name)
print(*sorted(set(DEFINITIONS) - listed))
""")
    assert missed.split() == [], "Add their modules to _MODULES_WITH_OPS."


def test_no_public_module_shows_a_type_checker_its_getattr():
    """One that sees it takes every misspelt name for `Any`."""
    for file in Path(un.__file__).parent.glob("*.py"):
        for statement in ast.parse(file.read_text(encoding="utf-8")).body:
            if "def __getattr__" in (text := ast.unparse(statement)):
                assert text.startswith(("if not TYPE_CHECKING", "if not _typing.TYPE_CHECKING"))
