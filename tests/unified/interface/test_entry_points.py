"""Plugins that an installed distribution offers, each seen by a fresh process."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

PLUGINS = """
import numpy as np
import unified as un

class Handle(un.TensorHandle):
    def __init__(self, context, array):
        self.context, self.native = context, np.array(array)
        self.shape, self.dtype = array.shape, array.dtype

    def numpy(self):
        return self.native

class Add(un.Operation):
    name = "add"

    def execute(self, x, y):
        return (Handle(x.context, x.native + y.native),)

class Good(un.Context):
    name = "good"

    def operation(self, name):
        return {"add": Add}[name]()

    def handle(self, array, device=None):
        return Handle(self, array)

class WithoutOperation(un.Context):
    name = "lame"
    handle = Good.handle

class WithoutHandle(un.Context):
    name = "lame"
    operation = Good.operation

class WithoutName(un.Context):
    operation, handle = Good.operation, Good.handle

class WithoutNative(Good):
    def handle(self, array, device=None):
        handle = Handle(self, array)
        del handle.native
        return handle
"""

# By the name of a broken plugin: its entry point, and what its error must mention.
BROKEN = {
    "first": ("demo_unimportable:Context", "demo_absent_dependency"),
    "second": ("demo_plugins:Misspelt", "Misspelt"),
    "third": ("demo_plugins:WithoutOperation", "operation"),
    "fourth": ("demo_plugins:WithoutHandle", "handle"),
    "fifth": ("demo_plugins:WithoutName", "'name'"),
    "sixth": ("demo_plugins:WithoutNative", "'native'"),
}
ENTRY_POINTS = {
    **{name: target for name, (target, _) in BROKEN.items()},
    "good": "demo_plugins:Good",
    "numpy": "demo_unimportable:Context",
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Return a function that runs a script where the plugins are installed, for its lines."""
    site = tmp_path_factory.mktemp("site")
    (site / "demo_plugins.py").write_text(PLUGINS)
    (site / "demo_unimportable.py").write_text("import demo_absent_dependency\n")
    info = site / "demo-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n")
    entries = [f"{name} = {target}" for name, target in ENTRY_POINTS.items()]
    (info / "entry_points.txt").write_text("\n".join(["[unified.backends]", *entries]))

    def run(script, default="numpy"):
        path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
        done = subprocess.run(
            [sys.executable, "-W", "error", "-c", "import unified as un\n" + dedent(script)],
            env={**os.environ, "PYTHONPATH": path, "UNIFIED_BACKEND": default},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


def test_listing_names_every_plugin_and_imports_none(run):
    names, imported = run("""
        import sys
        print(*un.list_backends())
        print([name for name in sys.modules if name.startswith("demo")])
    """)
    assert names.split()[:3] == ["numpy", "graph", "jax"]
    assert [names.split().count(name) for name in ENTRY_POINTS] == [1] * len(ENTRY_POINTS)
    assert imported == "[]"


def test_a_good_plugin_runs_ops_and_is_created_once(run):
    script = """
        with un.backend("good") as context:
            for y in un.add(1.0, 2.0), un.function(un.add)(3.0, un.asarray(4.0)):
                print(y.backend, y.item())
        print(context is un.get_backend("good"))
    """
    assert run(script) == ["good 3.0", "good 7.0", "True"]


def test_a_plugin_can_be_the_default(run):
    assert run("print(un.add(1, 2).backend)", default="good") == ["good"]


def test_a_plugin_does_not_replace_a_built_in_backend(run):
    assert run("print(un.exp(0.0).item())") == ["1.0"]


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_plugin_is_named_and_stops_no_other(run, name):
    first, again, *others = run(f"""
        for attempt in range(2):
            try:
                un.get_backend({name!r})
            except un.BackendError as error:
                print(error)
        for other in "good", "numpy":
            with un.backend(other):
                print(un.add(1, 2).backend)
    """)
    assert repr(name) in first
    assert BROKEN[name][1] in first
    assert again == first
    assert others == ["good", "numpy"]
