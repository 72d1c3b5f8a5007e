"""Checkpoints in several files, as Hugging Face's libraries write them."""

import json

import fsspec
import numpy as np
import pytest
import safetensors.numpy

import unified as un

INDEX = "model.safetensors.index.json"
SHARDS = {"one.safetensors": {"b": [1.0], "c": [2, 3]}, "two [2].safetensors": {"a": [True]}}
MAP = {name: shard for shard, arrays in SHARDS.items() for name in arrays}


def write(folder, weight_map=MAP):
    system, root = fsspec.core.url_to_fs(str(folder))
    for shard, arrays in SHARDS.items():
        content = safetensors.numpy.save({name: np.array(x) for name, x in arrays.items()})
        system.pipe_file(f"{root}/{shard}", content)
    index = {"metadata": {"total_size": 25}, "weight_map": weight_map}
    system.pipe_file(f"{root}/{INDEX}", json.dumps(index, indent=2).encode("utf-8-sig"))


@pytest.mark.parametrize(
    "place", ["{}", "memory://run/{}", "simplecache::memory://run/{}", "dir://{}::memory://run"]
)
def test_the_shards_make_one_dict(tmp_path, monkeypatch, memory, place):
    monkeypatch.chdir(tmp_path)
    write("memory://run" if "memory" in place else tmp_path)
    loaded = un.tree_map(lambda x: x.tolist(), un.load(place.format(INDEX)))
    assert list(loaded.items()) == [("a", [True]), ("b", [1.0]), ("c", [2, 3])]


@pytest.mark.parametrize(
    "shard",
    ["../x", "/x", "a/x", "..\\x", "..", "", "~", "memory://x", "a::b", "%2e%2e", "a\0", 1, None],
)
def test_a_shard_is_a_file_beside_the_index(tmp_path, shard):
    write(tmp_path, MAP | {"d": shard})
    with pytest.raises(un.FormatError, match="a file in the same folder"):
        un.load(tmp_path / INDEX)


@pytest.mark.parametrize(
    ("weight_map", "message"),
    [
        (MAP | {"d": "one.safetensors"}, r"shard .*one.safetensors': it lacks the array 'd'"),
        ({"b": "one.safetensors"}, "does not list its array 'c'"),
        ({"a": INDEX}, "not a safetensors file"),
        ([], "with a weight_map"),
        ({str(n): str(n) for n in range(10_001)}, "10000 shards"),
        ("," * 1_000_000, "1000000 commas"),
    ],
    ids=range(6),
)
def test_an_index_that_does_not_fit(tmp_path, weight_map, message):
    write(tmp_path, weight_map)
    with pytest.raises(un.FormatError, match=message):
        un.load(tmp_path / INDEX)


def test_a_missing_shard_is_named(tmp_path):
    write(tmp_path, MAP | {"d": "three.safetensors"})
    with pytest.raises(FileNotFoundError, match=r"three\.safetensors"):
        un.load(tmp_path / INDEX)


def test_a_tree_may_have_the_name_of_an_index(tmp_path):
    un.save(tmp_path / INDEX, {"step": 1})
    assert un.load(tmp_path / INDEX) == {"step": 1}
