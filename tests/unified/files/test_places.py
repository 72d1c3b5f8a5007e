"""Paths and URLs, and what a failed save leaves behind."""

import errno
import fcntl
import os
import zipfile

import pytest

import unified as un
from tests.unified.files.support import spec
from unified._files import container


def times(factor):
    return un.make_graph(lambda x: x * factor, spec())


def factor_in(place, **options):
    return un.load_graph(place, **options)(1.0).item()


@pytest.mark.parametrize("name", ["a b", "modèle 模型", "a::b", "c:d", "g[1]*", "%20#?", "x" * 255])
def test_any_name_is_one_file(tmp_path, monkeypatch, memory, name):
    monkeypatch.chdir(tmp_path)
    urls = [] if "::" in name else [f"memory://folder/{name}", f"file://{tmp_path}/{name}"]
    for factor, place in enumerate([name, tmp_path / name, *urls]):
        times(factor).save(place)
        assert factor_in(place) == factor
    assert os.listdir() == [name]
    assert list(memory.store) == [f"/folder/{name}"] * bool(urls)


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    times(2).save("~/g")
    assert factor_in(tmp_path / "g") == factor_in("~/g") == 2


def test_a_stream_gets_the_same_bytes_as_a_local_file(path, memory):
    graph = times(2)
    graph.save(path)
    graph.save("memory://g")
    assert memory.cat_file("g") == path.read_bytes()


def test_storage_options_and_chained_urls_reach_fsspec(path, tmp_path):
    options = {"path": str(tmp_path), "target_protocol": "file"}
    times(2).save(f"dir://{path.name}", storage_options=options)
    assert factor_in(path) == factor_in(f"dir://{path.name}", storage_options=options) == 2
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, "g")
    assert factor_in(f"zip://g::file://{tmp_path}/all.zip") == 2


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize("is_local", [True, False])
def test_a_save_that_fails_midway_leaves_the_old_file(path, memory, monkeypatch, is_local, error):
    def failing(array):
        yield memoryview(b"half")
        raise error

    place = path if is_local else "memory://g"
    times(2).save(place)
    monkeypatch.setattr(container, "pieces", failing)
    with pytest.raises(type(error)):
        times(3).save(place)
    assert factor_in(place) == 2
    assert len(os.listdir(path.parent)) + len(memory.store) == 1


def test_a_graph_that_cannot_be_saved_leaves_the_old_file(path, tagged):
    times(2).save(path)
    with pytest.raises(un.DTypeError):
        un.make_graph(lambda x: tagged(x, fn=len), spec()).save(path)
    assert factor_in(path) == 2


def test_modes_and_links_are_as_for_any_file(path, tmp_path):
    (usual := tmp_path / "usual").touch()
    times(2).save(path)
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o660)
    (link := tmp_path / "link").symlink_to(path)
    times(3).save(link)
    assert (link.is_symlink(), factor_in(path), path.stat().st_mode & 0o777) == (True, 3, 0o660)


def test_what_is_no_file_is_refused(tmp_path, memory):
    os.mkfifo(pipe := tmp_path / "pipe")
    for use in (times(2).save, un.load_graph):
        with pytest.raises(FileNotFoundError, match="absent/g"):
            use(tmp_path / "absent" / "g")
        with pytest.raises(IsADirectoryError):
            use(tmp_path)
        with pytest.raises((OSError, un.FormatError), match=r"regular file|a pipe"):
            use(pipe)
        with pytest.raises(un.DTypeError, match="expected a path or a URL"):
            use(3)
        with pytest.raises(un.DTypeError, match="storage_options is a dict"):
            use("memory://g", storage_options="anon")
    with pytest.raises(FileNotFoundError):
        un.load_graph("memory://absent")
    assert os.listdir(tmp_path) == ["pipe"]


@pytest.mark.parametrize("failure", [None, errno.ENOTSUP, errno.EIO])
def test_macos_is_asked_to_empty_the_cache_of_the_drive(path, monkeypatch, failure):
    def control(descriptor, request):
        calls.append((request, factor_in(path)))
        if failure:
            raise OSError(failure, os.strerror(failure))

    calls = []
    times(2).save(path)
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    if failure == errno.EIO:
        with pytest.raises(OSError, match=os.strerror(failure)):
            times(3).save(path)
        assert factor_in(path) == 2
    else:
        times(3).save(path)
        fallback = ["fsync"] * bool(failure)
        assert calls == [(51, 2), *fallback, (51, 3), *fallback]  # around the rename
