"""Trees on local disks, a user's file system and S3; and saves that do not finish."""

import errno
import io
import os
import signal
import subprocess
import sys

import fsspec
import numpy as np
import pytest
from moto.server import ThreadedMotoServer

import unified as un
from unified._files import container


@pytest.mark.parametrize("place", ["my modèle", "a::b", "~/é x", "memory://runs/é 1"])
def test_paths_and_urls(tmp_path, monkeypatch, memory, place):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    un.save(place, {"w": un.arange(3)})
    assert un.load(place)["w"].tolist() == [0, 1, 2]
    assert len(os.listdir()) + len(memory.store) == 1


def test_a_save_that_is_killed_leaves_the_old_file(path):
    script = """
import os, signal, sys, numpy as np, unified as un
from unified._files import container

def dying(array):
    yield memoryview(bytes(1 << 20))
    os.kill(os.getpid(), signal.SIGKILL)

container.pieces = dying
un.save(sys.argv[1], np.ones(1 << 20))
"""
    un.save(path, "old")
    done = subprocess.run([sys.executable, "-c", script, path], check=False)
    assert (done.returncode, un.load(path)) == (-signal.SIGKILL, "old")
    (draft,) = path.parent.glob(".unified-*.tmp")
    assert draft.stat().st_size >= 1 << 20


class Shelf(fsspec.AbstractFileSystem):
    """A file system in a dict, which like most writes what it has got when a file is closed."""

    protocol = "shelf"
    cachable = False

    def __init__(self, files):
        super().__init__()
        self.files = files

    def info(self, path, **options):
        if path not in self.files:
            raise FileNotFoundError(path)
        return {"name": path, "size": len(self.files[path]), "type": "file"}

    def _open(self, path, mode, **options):
        files = self.files

        class Writer(io.BytesIO):
            def close(self):
                files[path] = self.getvalue()
                super().close()

        return Writer() if mode == "wb" else io.BytesIO(files[self.info(path)["name"]])

    def cp_file(self, source, target):
        self.files[target] = self.files[source]

    def rm_file(self, path):
        del self.files[path]


@pytest.fixture
def shelf():
    fsspec.register_implementation("shelf", Shelf, clobber=True)
    files = {}
    return {"files": files}, lambda: list(files)


@pytest.fixture
def s3(monkeypatch, tmp_path):
    """A bucket on a moto server on loopback. Nothing is taken from the machine's own AWS setup."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        options = {
            "key": "fake",
            "secret": "fake",
            "endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "client_kwargs": {"region_name": "eu-west-1"},
            "config_kwargs": {"proxies": {}},
            "default_block_size": 5 << 20,  # so that a small tree takes several parts
        }
        other = fsspec.filesystem("s3", **options, use_listings_cache=False)
        other.mkdir("runs")
        yield options, lambda: other.find("runs")
        other.rm("runs", recursive=True)
    finally:
        server.stop()


@pytest.mark.parametrize("system", ["shelf", "s3"])
def test_a_file_system_with_options(request, monkeypatch, system):
    def failing(array):
        passes.append(array)
        yield memoryview(bytes(array.nbytes // 2))
        if len(passes) > 1:  # the first only sums
            raise OSError(errno.ENOSPC, "full")

    (options, listing), passes = request.getfixturevalue(system), []
    url, w = f"{system}://runs/modèle [1]", np.arange(3 << 20, dtype="int32")
    with pytest.raises(FileNotFoundError):
        un.load(url, storage_options=options)
    for tree in ("first", [un.asarray(w)]):
        un.save(url, tree, storage_options=options)
    with monkeypatch.context() as patch:
        patch.setattr(container, "pieces", failing)
        with pytest.raises(OSError, match="full"):
            un.save(url, [-w], storage_options=options)
    assert np.array_equal(un.load(url, storage_options=options)[0].numpy(), w)
    assert listing() == ["runs/modèle [1]"]

    un.make_graph(un.exp, un.TensorSpec((), "float64")).save(url, storage_options=options)
    assert un.load_graph(url, storage_options=options)(0.0).item() == 1


def test_a_file_that_another_writer_replaced_on_s3_is_read_anew(s3):
    options, _ = s3
    un.save("s3://runs/last", [1], storage_options=options)
    assert un.load("blockcache::s3://runs/last", storage_options={"s3": options}) == [1]
    fsspec.filesystem("s3", **options).ls("runs")  # which s3fs remembers, with the sizes
    un.save("s3://runs/last", [2] * 99, storage_options=options | {"skip_instance_cache": True})
    assert un.load("s3://runs/last", storage_options=options) == [2] * 99
    assert un.load("blockcache::s3://runs/last", storage_options={"s3": options}) == [2] * 99
