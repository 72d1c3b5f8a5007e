"""Chains of URLs: caches, folders and archives."""

import os
import tarfile
import zipfile
from pathlib import Path

import fsspec
import numpy as np
import pytest
import safetensors.numpy
from fsspec.implementations.memory import MemoryFileSystem

import unified as un
from tests.unified.files.support import spec

CACHES = ["simplecache", "filecache", "blockcache"]


@pytest.fixture
def options(tmp_path):
    return {cache: {"cache_storage": str(tmp_path / "cache")} for cache in CACHES}


@pytest.mark.parametrize("cache", CACHES)
@pytest.mark.parametrize("chain", ["{}::{}/last", "dir://last::{}::{}", "{}::dir://last::{}"])
@pytest.mark.parametrize("protocol", ["file", "memory"])
def test_a_cache_follows_the_file(tmp_path, memory, options, cache, chain, protocol):
    folder = f"{protocol}://{tmp_path}"
    url, own = chain.format(cache, folder), {"storage_options": {cache: options[cache]}}
    for step in range(2):
        un.save(url, step, **own)
        assert un.load(url, **own) == step
    for factor in (2, 3):  # the cache takes no part in these saves
        un.make_graph(lambda x, n: x * n, spec(), factor).save(f"{folder}/last")
        assert un.load_graph(url, **own)(1.0).item() == factor
    assert len(os.listdir(tmp_path / "cache")) == 1
    fsspec.filesystem(protocol).rm_file(f"{tmp_path}/last")
    with pytest.raises(FileNotFoundError):
        un.load(url, **own)


def test_a_cache_follows_another_tools_file(memory):
    for value in (1, 2):
        memory.pipe_file("/theirs", safetensors.numpy.save({"w": np.full(2, value)}))
        assert un.load("simplecache::memory://theirs")["w"].tolist() == [value, value]


def test_a_cache_fetches_each_version_once_even_with_no_time_of_change(memory, monkeypatch):
    def fetch(system, path, copy):
        fetched.append(path)
        Path(copy).write_bytes(system.cat_file(path))

    fetched = []
    monkeypatch.setattr(MemoryFileSystem, "info", lambda _, path: {"name": path, "type": "file"})
    monkeypatch.setattr(MemoryFileSystem, "get_file", fetch)
    for step in (1, 2):
        un.save("memory://w", step)
        assert [un.load("filecache::memory://w") for _ in range(3)] == [step] * 3
    assert len(fetched) == 2


def test_a_cache_still_decompresses(path, memory):
    un.save(path, "packed")
    with fsspec.open("memory://w.gz", "wb", compression="gzip") as file:
        file.write(path.read_bytes())
    options = {"simplecache": {"compression": "infer"}}
    assert un.load("simplecache::memory://w.gz", storage_options=options) == "packed"


@pytest.mark.parametrize("kind", ["zip", "tar"])
@pytest.mark.parametrize("chain", ["{}::{}", "{}::simplecache::{}", "simplecache::{}::{}"])
def test_an_archive_is_read_as_it_is_now(path, tmp_path, kind, chain):
    archive = tmp_path / ("all[1]*.zip" if kind == "zip" else "all[1]*.tar.gz")
    url = chain.format(f"{kind}://w[0]", f"file://{archive}")
    for step in (1, 2):
        un.save(path, step)
        with zipfile.ZipFile(archive, "w") if kind == "zip" else tarfile.open(archive, "w:gz") as x:
            (x.write if kind == "zip" else x.add)(path, "w[0]")
        assert un.load(url) == step
    with pytest.raises(OSError, match="in an archive cannot be replaced"):
        un.save(url, 3)


@pytest.mark.parametrize("name", ["a[1]", "a*", "a?"])
@pytest.mark.parametrize("chain", ["dir://{0}::memory://{0}", "simplecache::memory://{0}/{0}"])
def test_no_link_reads_a_pattern(memory, name, chain):
    memory.pipe_file("/a1/a1", b"a neighbour")
    un.save(chain.format(name), 5)
    assert un.load(chain.format(name)) == 5
    assert set(memory.store) == {"/a1/a1", f"/{name}/{name}"}


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_a_local_folder_is_made_on_request(tmp_path, prefix):
    un.save(f"{prefix}{tmp_path}/a/b/w", 5, storage_options={"auto_mkdir": True})
    assert un.load(tmp_path / "a/b/w") == 5
    with pytest.raises(FileNotFoundError):
        un.save(f"{prefix}{tmp_path}/c/w", 5)
