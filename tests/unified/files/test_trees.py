"""What `save` keeps of a tree, and what `like` gives back."""

import collections
import dataclasses
import tracemalloc
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import unified as un
from tests.unified.files.support import exactly
from unified._interface.dtypes import all_dtypes

Layer = collections.namedtuple("Layer", "w b")


@dataclasses.dataclass(frozen=True)
class State:
    layers: Any
    step: Any
    activation: Any = dataclasses.field(default=un.tanh, metadata={"static": True})


class Weight(un.Variable):
    def __init__(self, size, decay):
        super().__init__(np.arange(size, dtype="float32"), name="weight")
        self.decay = decay


@pytest.fixture
def again(path):
    def save_and_load(tree, like=None):
        un.save(path, tree)
        return un.load(path, like=like)

    return save_and_load


def described(tree):
    def describe(leaf):
        if not isinstance(leaf, un.Tensor):
            return leaf
        facts = (leaf.name, leaf.trainable) if isinstance(leaf, un.Variable) else ()
        return type(leaf).__name__, leaf.numpy(), facts

    return exactly(un.tree_map(describe, tree))


@pytest.mark.parametrize("dtype", all_dtypes(), ids=str)
def test_every_dtype_and_layout_keeps_its_bits(backend, again, dtype):
    noise = np.random.default_rng(0).integers(
        0, 2 if dtype.kind == "b" else 256, 24 * dtype.itemsize
    )
    x = noise.astype("uint8").view(dtype).reshape(2, 3, 4)
    views = [x, x.T, x[::-1, :, ::2], np.broadcast_to(x[0, 0], (5, 4)), x[0, 0, 0, ...], x[:, :0]]
    found = again([views, [un.asarray(view) for view in views], un.asarray(x).mT, x[0, 0, 1]])
    assert exactly(found[0]) == exactly([t.numpy() for t in found[1]]) == exactly(views)
    assert exactly([found[2].numpy(), found[3]]) == exactly([x.mT, x[0, 0, 1]])
    assert {t.backend for t in found[1]} == {backend.name}


SCALARS = st.none() | st.booleans() | st.integers() | st.text(st.characters(), max_size=3)
ARRAYS = arrays.arrays(st.sampled_from(["int8", "float64"]), arrays.array_shapes(min_dims=0))
KEYS = SCALARS | st.sampled_from(["a", "a.0", "0", 0, "__metadata__", 0.5, (1, "a"), np.int8(3)])
TREES = st.recursive(
    SCALARS | st.floats() | st.complex_numbers() | ARRAYS | ARRAYS.map(un.asarray)
    | st.builds(un.Variable, ARRAYS, st.booleans(), st.none() | st.text(max_size=3)),
    lambda parts: st.lists(parts) | st.lists(parts).map(tuple) | st.dictionaries(KEYS, parts),
    max_leaves=12,
)  # fmt: skip


@given(TREES)
def test_any_tree_comes_back_as_it_was(again, tree):
    assert described(again(tree)) == described(again(tree, like=tree)) == described(tree)


def test_keys_keep_their_order_and_may_be_many(again):
    tree = {f"key{-index}": index for index in range(12_000)} | {3: 0, None: 1, np.int8(2): 2}
    assert exactly(again(tree)) == exactly(tree)


def test_other_arrays(again, tmp_path):
    mapped = np.memmap(tmp_path / "map", "int16", "w+", shape=2)
    swapped, foreign, plain = again([np.arange(3, dtype=">i4"), jnp.arange(2), mapped])
    assert (swapped.tolist(), swapped.dtype, swapped.flags.writeable) == ([0, 1, 2], "int32", True)
    assert (type(foreign), foreign.tolist(), type(plain)) == (un.Tensor, [0, 1], np.ndarray)


def test_a_loaded_variable_trains_and_a_tied_one_stays_tied(mode, again):
    tied = un.Variable([1.0, 2.0], name="tied")
    found = again([tied, {"head": tied}, un.Variable([1.0, 2.0], name="tied")])
    assert found[0] is found[1]["head"] is not found[2]
    with un.GradientTape() as tape:
        loss = mode(lambda: un.sum(found[0] * found[1]["head"]))()
    found[0].assign_sub(tape.gradient(loss, found[0]))
    assert (found[0].tolist(), tied.tolist()) == ([-1, -2], [1, 2])


def test_without_like_classes_become_dicts_by_field(again):
    tree = State(collections.deque([Layer(1, 2)]), collections.OrderedDict(b=1, a=2))
    expected = {"layers": [{"w": 1, "b": 2}], "step": {"b": 1, "a": 2}}
    assert exactly(again(tree)) == exactly(expected)


def test_like_gives_the_classes_and_stays_as_it_is(backend, again):
    saved = State([Layer(Weight(3, 0.1) * 2, un.Variable(5.0, False, "b"))], {"at": 7, "by": [1]})
    step = collections.defaultdict(list, by=None, at=0)
    like = State([Layer(Weight(3, 0.5), un.Variable(0.0))], step, un.sin)
    found = again(saved, like)
    ((w, b),) = found.layers
    assert (type(found), type(found.layers[0]), found.activation) == (State, Layer, un.sin)
    assert (type(w), w.decay, w.name, w.tolist()) == (Weight, 0.5, "weight", [0, 2, 4])
    assert (b.item(), b.name, b.trainable) == (5, "b", False)
    assert (found.step, found.step.default_factory) == ({"at": 7, "by": [1]}, list)
    assert like.layers[0].w.tolist() == [0, 1, 2]


def test_like_chooses_among_tensors_variables_and_arrays(again):
    kinds = [un.asarray(1.0), un.Variable(1.0), np.ones(()), np.float64(1)]
    for like in kinds:
        assert {type(x) for x in again(kinds, [like] * 4)} == {type(like)}


TIED = un.Variable(0.0)


@pytest.mark.parametrize(
    ("saved", "like", "error", "message"),
    [
        ({"m": {"w": 1, "c": 1}}, {"m": Layer(0, 0)}, un.ShapeError,
         "at 'm', the file lacks 'b', and `like` lacks 'c'"),
        ([1, 2], [0], un.ShapeError, "at the top, expected 1 items; got 2"),
        ([np.ones(2)], [un.zeros(3)], un.ShapeError, r"at '0', expected the shape \(3,\); got \(2"),
        ([[1]], [0], un.ShapeError, "at '0', expected int; got list"),
        ([un.ones(1)], [[0]], un.ShapeError, "expected list; got tensor"),
        ([None], [TIED], un.DTypeError, "expected Variable; got NoneType"),
        ([np.ones(()), np.zeros(())], [TIED, TIED], un.ShapeError, "at '1' stands in another"),
        (Layer(1, 2), Layer, un.DTypeError, "an instance of Layer"),
    ],
)  # fmt: skip
def test_a_like_that_does_not_fit_says_where(again, saved, like, error, message):
    with pytest.raises(error, match=message):
        again(saved, like)


@pytest.mark.parametrize(
    "leaf",
    [len, object(), {1}, Path("x"), np.array(["a"]), np.array([None]), np.ma.array([1]), {len: 1}],
    ids=lambda leaf: type(leaf).__name__,
)
def test_what_would_need_a_pickle_is_refused_by_its_place(path, leaf):
    un.save(path, "old")
    with pytest.raises(un.DTypeError, match=r"at 'model\.0'"):
        un.save(path, {"model": [leaf]})
    assert un.load(path) == "old"


def test_values_that_are_not_there_are_refused(path):
    (gone := un.Variable(1.0, name="gone")).destroy()
    with pytest.raises(un.NotFoundError, match="'gone'"):
        un.save(path, [gone])
    with pytest.raises(un.TraceError, match="save"):
        un.function(lambda x: un.save(path, x))(1.0)
    with pytest.raises(un.TraceError, match="batch"):
        un.make_graph(lambda x: un.save(path, x.shape), un.TensorSpec(("batch",), "int8"))
    with pytest.raises(un.DTypeError, match="a path or a URL"):
        un.save({"w": 1}, path)
    assert not path.exists()


def test_a_large_tree_is_not_copied(path):
    tree, peaks = [un.ones((4096, 1024)), un.ones((4096, 1024)).mT], []
    un.save(path, 0)
    for step in (lambda: un.save(path, tree), lambda: un.load(path)):
        tracemalloc.start()
        step()
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**26)
        tracemalloc.stop()
    assert peaks[0] < 0.5
    assert 1 <= peaks[1] < 1.05


def test_xla_takes_what_was_read_without_a_copy(path):
    un.save(path, [un.ones(1 << 18)] * 4)
    with un.backend("jax"):
        un.load(path)
        tracemalloc.start()
        found = un.load(path)
        held_by_numpy = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert held_by_numpy >= sum(x.numpy().nbytes for x in found)


def kept_tree():
    """What kept/trees/version1.safetensors was saved from. Neither may ever change."""
    tied = un.Variable(np.array([0.5, -1], "float32"), trainable=False, name="tied")
    return {
        "layers": [{"w": un.asarray(np.arange(6.0).reshape(2, 3)), "b": tied}, tied],
        "dtypes": {str(x): np.arange(3).astype(x) for x in sorted(all_dtypes(), key=str)},
        7: (None, True, 2**70, float("-inf"), 1 - 2j, "é", b"\0", np.float16(3)),
        (np.int8(1), "key"): un.asarray(np.array([1 + 2j])),
    }


def test_a_version_1_file_still_loads():
    found = un.load(Path(__file__).with_name("kept") / "trees" / "version1.safetensors")
    assert described(found) == described(kept_tree())
    assert found["layers"][0]["b"] is found["layers"][1]
