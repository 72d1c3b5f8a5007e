"""What is saved reads back as it was given."""

import dataclasses
import operator
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
import safetensors
from hypothesis import example, given, settings
from hypothesis import strategies as st

import unified as un
from tests.unified.files import support
from tests.unified.files.support import RawFile, batch, exactly, model_graph, spec
from unified._interface import dim
from unified.conformance import strategies
from unified.conformance._dtypes import ALL as DTYPES


def test_the_model_keeps_its_nodes_values_and_gradient(backend, reloaded):
    graph = model_graph()
    loaded = reloaded(graph)
    assert exactly(loaded) == exactly(graph)
    assert {x.op for x in loaded.nodes} >= {"cond", "scan", "while_loop", "checkpoint"}
    assert loaded.node("layer/checkpoint").source.file == support.__file__
    support.assert_is_the_model(loaded, batch(4))


def test_derived_graphs_are_saved_too(reloaded):
    graph = reloaded(model_graph())
    for derived in (graph.optimize(), graph.gradients(), graph.gradients().optimize()):
        assert exactly(reloaded(derived)) == exactly(derived)
    *_, gradient = reloaded(graph.gradients(of=1))(batch(5))
    np.testing.assert_allclose(gradient.numpy(), support.model_gradient(batch(5)), rtol=1e-11)


def test_a_graph_is_saved_and_loaded_while_another_is_traced(reloaded):
    graph = model_graph()
    outer = un.make_graph(lambda x: reloaded(graph)(x), spec("rows", 3))
    support.assert_is_the_model(outer, batch(2))


def test_saving_what_was_loaded_gives_the_same_bytes(model_bytes, load_bytes, path):
    load_bytes(model_bytes).save(path)
    assert path.read_bytes() == model_bytes


FRESH = """
import numpy as np, unified as un
graph, found = un.load_graph("model.safetensors"), {}
for name in ("numpy", "graph", "jax"):
    with un.backend(name):
        x = un.asarray(np.load("x.npy"))
        y = graph(x)["y"]
        assert y.backend == name
        found[name] = y.numpy()
        found[name + " gradient"] = un.grad(lambda x: un.sum(graph(x)["y"]))(x).numpy()
np.savez("found", **found)
"""


def test_a_fresh_process_gives_the_same_answer_on_each_backend(path):
    model_graph().save(path)
    np.save(path.parent / "x.npy", x := batch(7))
    subprocess.run([sys.executable, "-c", FRESH], cwd=path.parent, check=True)
    with np.load(path.parent / "found.npz") as found:
        for name in ("numpy", "graph", "jax"):
            np.testing.assert_allclose(found[name], support.model_in_numpy(x)["y"], rtol=1e-12)
            np.testing.assert_allclose(found[f"{name} gradient"], support.model_gradient(x), 1e-11)


def in_a_scan(program):
    return lambda *xs: [y[1] for y in un.scan(lambda *_: ((), program(*xs)), (), length=2)[1]]


def in_a_cond(program):
    return lambda *xs: un.cond(un.sum(xs[0]) > 0, program, un.checkpoint(program), *xs)


@settings(max_examples=50)
@given(strategies.programs(), st.sampled_from([lambda fn: fn, in_a_scan, in_a_cond]), st.booleans())
def test_a_random_program(reloaded, program, wrap, with_gradients):
    graph = un.make_graph(wrap(program), *program.inputs)
    graph = graph.gradients() if with_gradients else graph
    loaded = reloaded(graph)
    assert exactly(loaded) == exactly(graph)
    found, expected = ([y.numpy() for y in g(*program.inputs)] for g in (loaded, graph))
    assert exactly(found) == exactly(expected)


SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.complex_numbers(),
    st.text(),
    st.binary(),
    st.sampled_from([*DTYPES, float, np.float32, np.int8(-3), np.arange(6.0).reshape(2, 3).T]),
)
ATTRIBUTES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(max_size=6), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=60)
@given(st.dictionaries(st.text(max_size=6), ATTRIBUTES, max_size=3))
@example({"floats": [np.nan, -np.nan, np.inf, -np.inf, -0.0, 0.0, 1.0, 5e-324, 0.1]})
@example({"ints": [1, True, 2**53 + 1, -(2**200)], "empty": [[], (), {}, ""], "shape": (2, 0)})
@example({"dtypes": list(DTYPES), "lone": "\udc80", "graph": {"graph": 1}, "self": {"list": []}})
@example({"keys": {2: 0, (1, "a"): 1, None: 2}, "value": np.zeros((0, 2), np.complex128)})
def test_attributes(tagged, reloaded, attrs):
    (node,) = reloaded(un.make_graph(lambda x: tagged(x, **attrs), spec(2))).nodes
    assert exactly(dict(node.attrs)) == exactly(attrs)


@given(st.text(min_size=1), st.text(min_size=1))
def test_names(reloaded, name, size):
    graph = un.make_graph(un.tanh, spec(size, None, name=name))
    loaded = reloaded(graph)
    assert (loaded.inputs[0].name, loaded.inputs[0].shape[0]) == (name, size)
    assert exactly(loaded) == exactly(graph)


STEPS = st.tuples(
    st.sampled_from([operator.add, operator.sub, operator.mul, operator.floordiv, dim.minimum]),
    st.sampled_from([2, 3, 5, un.Dim("n"), un.Dim("m"), un.Dim("m") + 1]),
)


@settings(max_examples=60)
@given(st.lists(STEPS, max_size=5))
def test_arithmetic_on_named_sizes(reloaded, steps):
    size, number = un.Dim("n"), 7
    for step, other in steps:
        size, number = step(size, other), step(number, dim.evaluated(other, {"n": 7, "m": 4}))
    graph = un.make_graph(lambda x: un.asarray(size), spec("n", "m"))
    loaded = reloaded(graph)
    assert exactly(loaded) == exactly(graph)
    assert loaded(np.zeros((7, 4))).item() == number


def holding(*arrays):
    return un.make_graph(lambda: [un.asarray(array) for array in arrays])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_constants_keep_their_bits(reloaded, dtype):
    noise = np.random.default_rng(0).integers(0, 2 if dtype == un.bool else 256, 6 * dtype.itemsize)
    array = noise.astype(np.uint8).view(dtype).reshape(2, 3)
    arrays = [array, array.T, array[:, ::-2], array[0, 0, ...], array[:0]]
    assert exactly([y.numpy() for y in reloaded(holding(*arrays))()]) == exactly(arrays)


def test_a_large_view_is_stored_in_order_and_once(reloaded, path):
    weights = un.asarray(array := np.arange(1200.0 * 1000).reshape(1200, 1000)).T
    twin = weights.copy()
    loaded = reloaded(un.make_graph(lambda: (weights, twin)))
    assert all(np.array_equal(y.numpy(), array.T) for y in loaded())
    assert path.stat().st_size < 1.01 * array.nbytes


def test_a_broadcast_constant_is_not_written_out(reloaded, path):
    wide = un.broadcast_to(un.asarray([1.0, 2.0]), (10_000, 2))
    assert reloaded(un.make_graph(lambda x: x * wide, spec()))(3.0).tolist() == [[3, 6]] * 10_000
    assert path.stat().st_size < 2000


def test_the_safetensors_library_opens_the_file(path):
    arrays = [np.arange(6).reshape(2, 3).astype(x).T for x in DTYPES if x != un.complex128]
    holding(*arrays, np.array([1 + 2j])).save(path)
    names = [x[4]["value"] for x in RawFile(path.read_bytes()).nodes if x[1] == "constant"]
    with safetensors.safe_open(path, "numpy") as file:
        assert list(file.metadata()) == ["unified"]
        found = [file.get_tensor(name) for name in names]
    assert exactly(found) == exactly([*arrays, np.array([[1.0, 2.0]])])


class Pair(NamedTuple):
    first: object
    second: object


@dataclasses.dataclass
class Layer:
    w: object
    kind: str = dataclasses.field(default="dense", metadata={"static": True})


def test_trees_of_arguments_and_results(reloaded):
    def fn(params, rate, times, nothing):
        y = params["b"][0].w * params["a"].second * rate * times
        return {"z": [y, None, "text"], "a": Pair(params["a"].first, Layer(-y))}

    def arguments(w, times=3):
        return {"b": [Layer(np.float32(w))], "a": Pair(*np.float32([1, 2]))}, 0.5, times, None

    loaded = reloaded(un.make_graph(fn, *arguments(1)))
    result = loaded(*arguments(4))
    assert result["z"][0].dtype == un.float32  # the rate is still a weak scalar
    plain = un.tree_map(lambda x: x.item() if isinstance(x, un.Tensor) else x, result)
    expected = {"z": [12.0, None, "text"], "a": (1.0, {"w": -12.0, "kind": "dense"})}
    assert exactly(plain) == exactly(expected)
    with pytest.raises(un.DTypeError, match="traced with 3"):
        loaded(*arguments(4, times=2))


def test_a_graph_made_by_hand_and_graphs_that_do_nothing(reloaded):
    with un.backend("graph") as context:
        x = un.placeholder((2,), "int8", name="x")
        graph = context.finalize(inputs=[x], outputs=[x, x, -x])
    assert [y.tolist() for y in reloaded(graph)(np.int8([1, 2]))] == [[1, 2], [1, 2], [-1, -2]]
    assert reloaded(un.make_graph(lambda: None))() is None
