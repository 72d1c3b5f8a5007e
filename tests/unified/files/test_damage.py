"""A damaged file is a `FormatError`, whether or not its checksum was made to match."""

import copy
import gc
import pickle
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import unified as un
from tests.unified.files import support
from tests.unified.files.keep_new_ops import KEPT
from tests.unified.files.support import RawFile, all_nodes
from unified._files.decoding import decode
from unified._interface.definitions import DEFINITIONS
from unified.conformance import strategies


@given(strategies.programs(max_ops=4), st.data())
def test_a_random_program_with_damaged_bytes(path, load_bytes, program, data):
    un.make_graph(program, *program.inputs).save(path)
    whole = path.read_bytes()
    place, flipped = data.draw(st.integers(0, len(whole) - 1)), bytearray(whole)
    flipped[place] ^= data.draw(st.integers(1, 255))
    extra = data.draw(st.binary(min_size=1))
    for content in (flipped, whole[:place], whole + extra, whole[:place] + extra + whole[place:]):
        with pytest.raises(
            un.FormatError, match=r"cannot load a graph from '.*model\.safetensors'"
        ):
            load_bytes(content)
    assert gc.isenabled()


def test_every_byte_counts(path, load_bytes):
    un.make_graph(lambda x: x * 3, support.spec(2)).save(path)
    whole = path.read_bytes()
    for place, byte in enumerate(whole):
        for ending in (b"", bytes([byte ^ 1 << place % 8]) + whole[place + 1 :]):
            with pytest.raises(un.FormatError):
                load_bytes(whole[:place] + ending)


def test_files_of_other_formats(load_bytes, raw):
    raw.facts["kind"] = "tree"
    for content, message in [
        (b"", "not a safetensors file"),
        (pickle.dumps(support.model_graph()), "not a safetensors file"),
        (safetensors.numpy.save({"w": np.ones(2)}), "holds no graph"),
        (raw.packed(), "of the kind 'graph'; got 'tree'"),
    ]:
        with pytest.raises(un.FormatError, match=message):
            load_bytes(content)


def test_a_newer_version_is_named_whatever_else_it_changed(load_bytes, raw):
    raw.facts = {"checksum": "", "kind": "graph", "version": 2}
    with pytest.raises(un.FormatError, match=r"version 2, .* up to version 1\. Upgrade"):
        load_bytes(raw.packed()[:-1])


def test_the_documented_checksum_is_the_one_in_the_file(raw, model_bytes):
    assert raw.packed() == model_bytes


def test_an_array_larger_than_the_file_is_never_allocated(load_bytes, raw):
    last = max(raw.table.values(), key=lambda entry: entry["data_offsets"])
    last.update(dtype="U8", shape=[2**50])
    last["data_offsets"][1] = last["data_offsets"][0] + 2**50
    with pytest.raises(un.FormatError, match="cut short"):
        load_bytes(raw.packed())


ODD = [
    None, True, -1, 0, 1, 2, 3, 7, 2**40, 2**63, 0.5, "", "add", "constant", "int8", "batch", "0",
    [], [0], [1, 0], [0, 0], [-1], [5, 5], [2**40, 2**40], [[]], {}, [[1, "other"]], {"list": [0]},
    {"size": [[1, "batch"]]}, {"size": [[1, ["//", 1, 0]]]}, {"dtype": "bool"}, {"dtype": "O"},
    {"slot": 0}, {"graph": {}}, {"array": "0"}, {"scalar": "0"}, {"float": "7ff8" + "0" * 12},
]  # fmt: skip


def places_in(data):
    """Yield each container in JSON with each of its keys."""
    if isinstance(data, dict | list):
        for key in list(data) if isinstance(data, dict) else range(len(data)):
            yield data, key
            yield from places_in(data[key])


def assert_obeys_its_rules(graph):
    known = list(graph.inputs)
    for node in graph.nodes:
        assert all(spec in known for spec in node.inputs)
        known += node.outputs
        if node.is_constant:
            results = [node.attrs["value"]]
        else:
            results = DEFINITIONS[node.op].infer(*node.inputs, **node.attrs)
        assert [(x.shape, x.dtype) for x in results] == [(x.shape, x.dtype) for x in node.outputs]
        for value in node.attrs.values():
            if isinstance(value, un.Graph):
                assert_obeys_its_rules(value)
    assert all(spec in known for spec in graph.outputs)


@settings(max_examples=200)
@given(st.randoms(use_true_random=True))
def test_edits_under_a_matching_checksum(model_bytes, load_bytes, random):
    raw = RawFile(model_bytes)
    for _ in range(random.choice([1, 1, 2])):
        part = random.choice([raw.facts] * 4 + [raw.table, raw.structure["layout"]])
        places = list(places_in(part)) or list(places_in(raw.facts))
        (holder, key), (other, other_key) = random.choice(places), random.choice(places)
        if key == "checksum" or holder is raw.structure or key == "structure":
            continue
        if random.random() < 0.15:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(random.choice([other[other_key], random.choice(ODD)]))
    content = raw.packed()
    tracemalloc.start()
    try:
        graph = load_bytes(content)
    except un.FormatError:
        return
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2**24
    assert_obeys_its_rules(graph)
    assert all(node.op in str(graph) and node.op in graph.to_dot() for node in all_nodes(graph))


def single_nodes():
    """Yield for each op of a kept file the structure of a graph of that one node."""
    structure = RawFile((KEPT / "version1.safetensors").read_bytes()).structure
    types, seen = structure["types"], {"constant"}
    values = [index for _, index, _ in structure["graph"]["inputs"]]
    for _, op, taken, made, attrs, _ in structure["graph"]["nodes"]:
        made = [x if type(x) is int else x[1] for x in made]
        own = [types[index] for index in [*[values[x] for x in taken], *made]]
        values += made
        if op not in seen and "batch" not in str(own) and "'graph'" not in str(attrs):
            seen.add(op)
            specs = [[f"v{index}", index, False] for index in range(len(own))]
            positions = list(range(len(own)))
            node = ["node", op, positions[: len(taken)], specs[len(taken) :], attrs, 0]
            graph = {"name": "g", "inputs": specs[: len(taken)], "nodes": [node]}
            graph["outputs"] = positions[len(taken) :]
            yield {"graph": graph, "layout": None, "types": own, "sources": [["f.py", 1]]}


def variants_of(structure):
    """Yield a one-node graph with each of its attributes, types and inputs changed in turn."""
    structure = copy.deepcopy(structure)
    structure["types"] = [list(x) for x in structure["types"]]
    _, _, taken, _, attrs, _ = node = structure["graph"]["nodes"][0]
    edits = [(holder, key, ODD) for holder, key in places_in(attrs)]
    edits.append((node, 2, [taken[:-1], taken + taken[:1], taken[::-1]]))
    for index, (dtype, *shape) in enumerate(structure["types"]):
        others = [[x, *shape] for x in ("bool", "int32", "float32", "complex128")]
        others += [[dtype], [dtype, *shape, 2], [dtype, *shape[1:]], [dtype, *shape[:-1], 5]]
        edits.append((structure["types"], index, others))
    for holder, key, options in edits:
        before = holder[key]
        for holder[key] in options:
            yield structure
        holder[key] = before


def test_an_edited_node_that_loads_runs_as_it_says_or_is_refused_before_a_kernel():
    faults, loaded = [], 0
    for structure in (x for node in single_nodes() for x in variants_of(node)):
        try:
            graph = decode(structure, {})
        except un.FormatError:
            continue
        loaded += 1
        if str(2**40) in str(structure):  # valid, but running it may take any amount of memory
            continue
        try:
            outputs = graph(*[np.ones(x.shape, x.dtype) for x in graph.inputs])
        except (un.BoundsError, un.DomainError):
            continue
        except Exception as error:
            faults.append(f"{graph}: {error!r}")
            continue
        if [(x.shape, x.dtype) for x in outputs] != [(x.shape, x.dtype) for x in graph.outputs]:
            faults.append(f"{graph}: gave {[(x.shape, x.dtype) for x in outputs]}")
    assert not faults, "\n".join(faults)
    assert loaded > 100
