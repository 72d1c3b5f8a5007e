"""A long header is parsed only if it has the right form."""

import json
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy

import unified as un
from tests.unified.files.support import spec

BYTES = 3 << 20


def assert_refused_in_little_memory(load, path, message="damaged"):
    tracemalloc.start()
    try:
        with pytest.raises(un.FormatError, match=message):
            load(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * BYTES + (8 << 20)  # that is one piece for the checksum


@pytest.mark.parametrize(
    ("opening", "item", "closing"),
    [
        ('{"a":[', "[],", "0]}"),
        ('{"a":[', "{},", "0]}"),
        ("{", '"a":{},', '"b":0}'),
        ('{"a":{"dtype":"F32","data_offsets":[0,0],"shape":[', "0,", "0]}}"),
        ('{"__metadata__":{', '"a":"",', '"b":""}}'),
        ('{"__metadata__":{"a":[', "[],", "0]}}"),
        ('{"__metadata__":{"unified":"[', "[],", '0]"}}'),
    ],
)
def test_a_long_table_of_something_else(path, opening, item, closing):
    head = (opening + item * (BYTES // len(item)) + closing).encode()
    path.write_bytes(len(head).to_bytes(8, "little") + head)
    assert_refused_in_little_memory(un.load, path)


def test_a_long_structure_is_judged_by_its_opening_and_its_checksum(path, raw):
    many = "[]," * (BYTES // 3)
    for key, load, message in [("nodes", un.load_graph, "damaged"), ("types", un.load, "kind")]:
        path.write_bytes(raw.packed(lambda x, k=f'"{key}":[': x.replace(k, k + many, 1)))
        assert_refused_in_little_memory(load, path, message)
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert_refused_in_little_memory(un.load_graph, path, "checksum")


def test_long_headers_of_the_right_form_load(path):
    text = 'é"\\[],' * (BYTES // 12)
    un.save(path, [text, un.asarray([1j]), un.zeros(())])
    loaded = un.load(path)
    assert (loaded[0], loaded[1].tolist(), loaded[2].item()) == (text, [1j], 0)

    un.make_graph(lambda x, y, _: x * y, spec("n"), 1.0, text).save(path)
    assert un.load_graph(path)([2.0], 3.0, text).tolist() == [6]

    content = safetensors.numpy.save({"w": np.eye(2)}, metadata={"note": text * 2})
    end = 8 + int.from_bytes(content[:8], "little")
    spaced = json.dumps(json.loads(content[8:end]), indent=1, sort_keys=True).encode()
    for version in (content, len(spaced).to_bytes(8, "little") + spaced + content[end:]):
        path.write_bytes(version)
        assert un.load(path)["w"].tolist() == [[1, 0], [0, 1]]
