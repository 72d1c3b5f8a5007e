"""Tree files as other tools see them, other tools' files, and files that must be refused."""

import copy
import json
import pickle

import huggingface_hub
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import unified as un
from tests.unified.files.support import RawFile, exactly, spec
from tests.unified.files.test_damage import ODD, places_in


@pytest.fixture
def load_bytes(path):
    def load(content):
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        return un.load(path)

    return load


@pytest.fixture
def whole(path):
    tied = un.Variable([1.0, 2.0], name="v")
    un.save(path, {"w": [tied, tied], 1: (np.float32(2), np.ones(1, bool), un.ones(1), "text")})
    return path.read_bytes()


def test_safetensors_reads_our_arrays_by_their_paths(path):
    w, tied = np.arange(6, dtype="float32").reshape(2, 3), un.Variable(np.int8([1, 2]))
    un.save(path, {"layers": [{"w": un.asarray(w).mT}], "a.b": tied, "head": tied, "step": 3})
    found = dict(sorted(safetensors.numpy.load_file(path).items()))
    assert exactly(found) == exactly({"a.b": tied.numpy(), "head": tied.numpy(), "layers.0.w": w.T})


def test_names_that_clash_are_numbered(path):
    names = ["a.0", "a.0#2", "__metadata__#2", "1", "1#2", "\\udc80"]
    x = np.arange(6)
    un.save(
        path, {"a.0": x[0], "a": [x[1]], "__metadata__": x[2], 1: x[3], "1": x[4], "\udc80": x[5]}
    )
    found = safetensors.numpy.load_file(path)
    assert [found[name] for name in names] == list(x)


def test_another_tools_file_is_a_flat_dict_of_tensors(backend, load_bytes):
    arrays = {"a.0": np.float16([[1, 2]]), "b": np.array(True), "c": np.zeros((0, 2), "uint64")}
    for metadata in (None, {"format": "np", "checksum": "x"}):
        found = load_bytes(safetensors.numpy.save(arrays, metadata))
        assert exactly({name: x.numpy() for name, x in found.items()}) == exactly(arrays)
        assert found["b"].backend == backend.name
    assert load_bytes(safetensors.numpy.save({})) == {}


def test_distilgpt2_reads_as_safetensors_reads_it():
    file = huggingface_hub.hf_hub_download("distilbert/distilgpt2", "model.safetensors")
    found = un.load(file)
    with safetensors.safe_open(file, "numpy") as peer:
        assert list(found) == peer.keys()
        for name, tensor in found.items():
            expected = peer.get_tensor(name)
            assert tensor.dtype == expected.dtype
            assert np.array_equal(tensor.numpy(), expected)
    assert found["transformer.wte.weight"].shape == (50257, 768)


def test_every_byte_counts(whole, load_bytes):
    """Also those of the key that tells our files from others', which have no checksum."""
    for place, byte in enumerate(whole):
        for ending in (b"", bytes([byte ^ 1 << place % 8]) + whole[place + 1 :]):
            with pytest.raises(un.FormatError, match=r"cannot load '.*model\.safetensors'"):
                load_bytes(whole[:place] + ending)


def test_other_formats_say_what_they_are(path, whole, load_bytes):
    with pytest.raises(un.FormatError, match=r"got 'tree'\. Read it with un\.load\."):
        un.load_graph(path)
    un.make_graph(un.exp, spec()).save(path)
    (newer := RawFile(whole)).facts["version"] = 2
    head = json.dumps({"w": {"dtype": "F8_E4M3", "shape": [1], "data_offsets": [0, 1]}}).encode()
    for content, message in [
        (path.read_bytes(), r"got 'graph'\. Read it with un\.load_graph"),
        (newer.packed(), "version 2, .* Upgrade"),
        (pickle.dumps({"w": 1}), "not a safetensors file"),
        (safetensors.numpy.save({"w": np.ones(2)})[:-1], "cut short"),
        (len(head).to_bytes(8, "little") + head + b"\0", "'w' has the dtype 'F8_E4M3'"),
    ]:
        with pytest.raises(un.FormatError, match=message):
            load_bytes(content)


def test_what_would_not_load_is_not_saved(path):
    (cycle := []).append(cycle)
    for tree, what in [
        (cycle, "levels"),
        (2**9000, "bits"),
        (dict.fromkeys(range(10_001)), "keys"),
    ]:
        with pytest.raises(un.FormatError, match=f"cannot save to .* limit of \\d+ {what}"):
            un.save(path, tree)
    assert not path.exists()


@settings(max_examples=300)
@given(st.randoms(use_true_random=True))
def test_edits_under_a_matching_checksum(whole, load_bytes, memory, random):
    """Each is refused, or gives a tree that can be saved."""
    raw = RawFile(whole)
    (holder, key), (other, other_key) = random.choices(list(places_in(raw.structure)), k=2)
    if random.random() < 0.15:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(random.choice([other[other_key], random.choice(ODD)]))
    try:
        tree = load_bytes(raw.packed())
    except un.FormatError:
        return
    un.save("memory://edited", tree)
    assert repr(un.load("memory://edited")) == repr(tree)
