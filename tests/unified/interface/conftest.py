import pytest

import unified as un
from unified._interface import plugins


@pytest.fixture
def register(monkeypatch):
    """`un.register_backend`, undone after the test."""
    monkeypatch.setattr(plugins, "_factories", dict(plugins._factories))
    monkeypatch.setattr(plugins, "_instances", {n: un.get_backend(n) for n in plugins.BUILT_IN})
    return un.register_backend
