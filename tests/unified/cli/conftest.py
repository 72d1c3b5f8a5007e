from typing import NamedTuple

import numpy as np
import pytest

import unified as un
from unified._cli import main
from unified._interface import plugins


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def row(self, first):
        """The words of the first line that starts with the word `first`."""
        return next(x.split() for x in self.out.splitlines() if x.split()[:1] == [first])


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run a command line in this process, in an empty folder, as if into a pipe."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    return lambda *words: Outcome(main(words), *capsys.readouterr())


class Handle(un.TensorHandle):
    def __init__(self, context, array):
        self.context, self.native = context, np.array(array)
        self.shape, self.dtype = self.native.shape, self.native.dtype

    def numpy(self):
        return self.native


class Kernel(un.Operation):
    def __init__(self, context, name):
        self.context, self.name = context, name
        self.inner = un.get_backend("numpy").operation(name)

    def execute(self, *inputs, **attrs):
        host = un.get_backend("numpy")
        outputs = self.inner.execute(*[host.handle(x.native) for x in inputs], **attrs)
        fault = self.context.faults.get(self.name, lambda y: y)
        with np.errstate(all="ignore"):
            return tuple(Handle(self.context, fault(y.numpy())) for y in outputs)


class Plugin(un.Context):
    """The NumPy backend, but for `faults`: by op, a function that spoils its result."""

    def __init__(self, name, faults):
        self.name, self.faults = name, faults

    def operation(self, name):
        return Kernel(self, name)

    def handle(self, array, device=None):
        return Handle(self, array)


@pytest.fixture(autouse=True)
def own_backends(monkeypatch):
    """A table of backends for one test, without JAX or installed plugins: they load slowly."""
    instances = {name: un.get_backend(name) for name in ("numpy", "graph")}
    monkeypatch.setattr(plugins, "_instances", instances | {"jax": Plugin("jax", {})})
    monkeypatch.setattr(plugins, "_factories", {x: plugins._factories[x] for x in plugins.BUILT_IN})
    monkeypatch.setattr(plugins, "_entry_points", dict)


@pytest.fixture
def plugin():
    """Register a plugin, and return its context."""

    def register(name, **faults):
        context = Plugin(name, faults)
        un.register_backend(name, lambda: context)
        return context

    return register
