import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import unified as un
from tests.unified.files.support import RawFile, model_graph
from unified._interface.definitions import DEFINITIONS


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.fixture
def memory(monkeypatch):
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    return fsspec.filesystem("memory")


@pytest.fixture
def reloaded(path):
    """Save a graph, and load it."""

    def reload(graph):
        graph.save(path)
        return un.load_graph(path)

    return reload


@pytest.fixture
def load_bytes(path):
    """Load a file that has some content."""

    def load(content):
        path.unlink(missing_ok=True)  # overwriting makes some file systems wait for the disk
        path.write_bytes(content)
        return un.load_graph(path)

    return load


@pytest.fixture(scope="session")
def model_bytes(tmp_path_factory):
    model_graph().save(file := tmp_path_factory.mktemp("files") / "model")
    return file.read_bytes()


@pytest.fixture
def raw(model_bytes):
    return RawFile(model_bytes)


@pytest.fixture
def tagged():
    """A custom op that takes any attributes, and doubles its input."""
    yield un.define_op("tagged", {"numpy": lambda x, /, **attrs: x * 2})
    DEFINITIONS.pop("tagged", None)
