"""Registering plugins, valid and not."""

import numpy as np
import pytest

import unified as un
from tests.unified.interface.toy_backends import Handle, Minimal


class WithoutOperation(un.Context):
    name = "broken"
    handle = Minimal.handle


class WithoutHandle(un.Context):
    name = "broken"
    operation = Minimal.operation


class WithoutName(un.Context):
    handle_class, handle, operation = Handle, Minimal.handle, Minimal.operation


def _with_handles(make):
    return type(
        "Broken", (Minimal,), {"handle": lambda self, array, device=None: make(self, array)}
    )


def _without(member):
    def make(context, array):
        handle = Handle(array, array.shape, array.dtype, context)
        delattr(handle, member)
        return handle

    return _with_handles(make)


def test_the_factory_runs_once_on_first_use(register):
    made = []
    register("minimal", lambda: made.append(Minimal()) or made[-1])
    assert "minimal" in un.list_backends()
    assert not made
    with un.backend("minimal") as context:
        assert (un.ones(2) * 3).backend == "minimal"
    assert made == [context] == [un.get_backend("minimal")]


@pytest.mark.parametrize("name", ["minimal", "numpy"])
def test_a_name_that_is_taken(register, name):
    register("minimal", Minimal)
    with pytest.raises(un.AlreadyExistsError, match=name):
        register(name, WithoutName)
    assert un.get_backend(name).name == name


@pytest.mark.parametrize("arguments", [(None, Minimal), ("", Minimal), ("minimal", Minimal())])
def test_bad_arguments(register, arguments):
    before = un.list_backends()
    with pytest.raises(un.DTypeError, match="register_backend"):
        register(*arguments)
    assert un.list_backends() == before


@pytest.mark.parametrize(
    ("factory", "member"),
    [
        (WithoutOperation, "operation"),
        (WithoutHandle, "handle"),
        (WithoutName, "name"),
        (object, "Context"),
        (lambda: 1 / 0, "ZeroDivisionError"),
        (_with_handles(lambda context, array: array), "handle"),
        (_with_handles(lambda context, array: un.TensorHandle()), "numpy"),
        (_with_handles(lambda context, x: Handle(x, list(x.shape), x.dtype, context)), "shape"),
        (_with_handles(lambda context, x: Handle(x, x.shape, "float", context)), "dtype"),
        *[(_without(member), member) for member in ("shape", "dtype", "context", "native")],
    ],
)
def test_an_invalid_plugin_is_named_and_stops_no_other(register, factory, member):
    register("faulty", factory)
    register("minimal", Minimal)
    before = un.current_backend()
    with pytest.raises(un.BackendError, match=f"'faulty'.*{member}"), un.backend("faulty"):
        pass
    assert un.current_backend() is before
    with un.backend("minimal"):
        assert un.negative(np.ones(1)).tolist() == [-1]


def test_an_invalid_context_is_refused_without_registration():
    with pytest.raises(un.BackendError, match="name"), un.backend(WithoutName()):
        pass


def test_entry_points(register, tmp_path, monkeypatch):
    folder = tmp_path / "toy-1.0.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text("Name: toy\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text(
        "[unified.backends]\n"
        "absent = no_such_toy_module:create\n"
        f"minimal = {Minimal.__module__}:Minimal\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert {"absent", "minimal"} <= set(un.list_backends())
    with pytest.raises(un.BackendError, match=r"'absent'.*no_such_toy_module"):
        un.get_backend("absent")
    assert isinstance(un.get_backend("minimal"), Minimal)
