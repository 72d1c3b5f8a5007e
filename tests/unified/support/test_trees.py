import dataclasses
from collections import Counter, OrderedDict, defaultdict, namedtuple

import optree
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unified as un
from unified._support.plain_trees import flatten_quickly

Pair = namedtuple("Pair", "left right")


@dataclasses.dataclass
class Layer:
    weight: object
    bias: object = None
    activation: str = dataclasses.field(default="relu", metadata={"static": True})


@dataclasses.dataclass(frozen=True, slots=True)
class Positive:
    value: int

    def __post_init__(self):
        if self.value <= 0:
            raise ValueError("not positive")


class Params(dict):
    pass


class Layers(list):
    pass


class Row(tuple):
    pass


class AttrDict(dict):
    def __init__(self, **items):
        super().__init__(**items)
        self.__dict__ = self


def double(leaf):
    return 2 * leaf


@pytest.mark.parametrize(
    "build",
    [
        pytest.param(lambda a, b: (a, [b, None]), id="sequences"),
        pytest.param(lambda a, b: {"a": a, "b": {"c": b}}, id="dict"),
        pytest.param(Pair, id="named tuple"),
        pytest.param(lambda a, b: Layer(a, b, "tanh"), id="dataclass"),
        pytest.param(lambda a, b: OrderedDict(z=a, y=b), id="OrderedDict"),
        pytest.param(lambda a, b: defaultdict(list, a=a, b=b), id="defaultdict"),
        pytest.param(lambda a, b: Counter(a=a, b=b), id="Counter"),
        pytest.param(lambda a, b: Params(a=a, b=b), id="dict subclass"),
        pytest.param(lambda a, b: Layers([a, b]), id="list subclass"),
        pytest.param(lambda a, b: Row([a, b]), id="tuple subclass"),
        pytest.param(lambda a, b: Params(a=Layers([Layer(Row([a]), b)])), id="nested"),
    ],
)
def test_a_container_is_mapped_into_one_of_its_own_class(build):
    tree = build(1, 2)
    mapped = un.tree_map(double, tree)
    assert un.tree_leaves(tree) == [1, 2]
    assert type(mapped) is type(tree)
    assert mapped == build(2, 4)
    assert tree == build(1, 2)


def test_none_has_no_leaves_and_a_string_is_one():
    assert un.tree_leaves(None) == []
    assert un.tree_leaves(["ab", None, (), {}]) == ["ab"]


def test_dicts_pair_up_by_key_and_keep_their_order():
    summed = un.tree_map(lambda a, b: a + b, {"z": 1, "a": 2}, {"a": 10, "z": 20})
    assert list(summed.items()) == [("z", 21), ("a", 12)]


def test_dict_subclasses_pair_up_by_key():
    summed = un.tree_map(lambda a, b: a + b, Params(z=1, a=2), Params(a=10, z=20))
    assert summed == {"z": 21, "a": 12}


@pytest.mark.parametrize(
    ("tree", "other"),
    [
        ([1, 2], [1]),
        ({"a": 1}, {"b": 1}),
        (Params(a=1), Params(b=1)),
        (Layer(1, activation="relu"), Layer(1, activation="tanh")),
    ],
)
def test_trees_of_different_structure_are_refused(tree, other):
    with pytest.raises(un.ShapeError, match="tree_map"):
        un.tree_map(lambda a, b: a, tree, other)


def test_a_tree_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(un.ShapeError, match="contains itself"):
        un.tree_leaves(loop)


def test_mapped_leaves_need_not_pass_the_checks_of_a_dataclass():
    assert un.tree_map(lambda leaf: -leaf, Positive(3)).value == -3


def test_a_dataclass_keeps_attributes_that_are_not_fields():
    @dataclasses.dataclass
    class Scaled:
        weight: int
        factor: dataclasses.InitVar[int]

        def __post_init__(self, factor):
            self.scale = factor

    mapped = un.tree_map(double, Scaled(1, 5))
    assert (mapped.weight, mapped.scale) == (2, 5)


def test_a_dict_whose_items_are_its_attributes_shows_the_new_leaves():
    mapped = un.tree_map(double, AttrDict(w=1))
    assert (mapped["w"], mapped.w) == (2, 2)


def test_variables_can_be_the_keys_of_a_dict():
    a, b = un.Variable([3.0, 4.0]), un.Variable([1.0, 2.0])
    mapped = un.tree_map(double, {a: 1, b: 2})
    assert (mapped[a], mapped[b]) == (2, 4)


def test_the_deepest_arguments_need_no_deeper_stack(tmp_path):
    def nested(leaf):
        for _ in range(998):
            leaf = [leaf]
        return leaf

    def double(tree):
        return un.tree_leaves(tree)[0] * 2

    tree = nested(un.arange(2.0))
    graph = un.make_graph(double, tree)
    assert graph(tree).tolist() == un.vmap(double, (nested(0),))(tree).tolist() == [0, 2]
    with pytest.raises(un.ShapeError, match="does not fit"):
        un.vmap(double, (nested(0),))(un.ones(2))
    with pytest.raises(un.ShapeError, match="deeper than 1000 levels"):
        graph([[[tree]]])
    for save in (graph.save, lambda path: un.save(path, tree)):
        with pytest.raises(un.FormatError, match="32 levels"):
            save(tmp_path / "deep")


@given(
    st.recursive(
        st.floats(0, 1) | st.none(),
        lambda x: st.lists(x) | st.tuples(x, x) | st.dictionaries(st.sampled_from("cab"), x),
    )
)
def test_a_plain_tree_is_flattened_as_optree_does(tree):
    leaves, structure = flatten_quickly(tree, float)
    expected, theirs = optree.tree_flatten(tree)
    assert leaves == expected
    assert structure.paths() == theirs.paths()
    numbers = range(len(leaves))
    assert repr(structure.unflatten(numbers)) == repr(theirs.unflatten(numbers))


def test_flattening_and_paths_agree_with_the_leaves():
    tree = {"z": Pair(1, [2, None]), "a": Layer(3, activation="tanh"), "m": Params({(0, 1): 4})}
    leaves, structure = un.tree_flatten(tree)
    assert leaves == [3, 4, 1, 2]
    assert {structure} == {un.tree_flatten(un.tree_map(str, tree))[1]}
    rebuilt = un.tree_unflatten(structure, iter(leaves))
    assert (rebuilt, list(rebuilt), type(rebuilt["m"])) == (tree, ["z", "a", "m"], Params)
    assert un.tree_map_with_path(lambda path, leaf: f"{path} {leaf}", tree) == {
        "z": Pair("('z', 'left') 1", ["('z', 'right', 0) 2", None]),
        "a": Layer("('a', 'weight') 3", activation="tanh"),
        "m": {(0, 1): "('m', (0, 1)) 4"},
    }
    assert un.tree_map_with_path(lambda *pair: pair, 5) == ((), 5)


def test_unflattening_refuses_what_does_not_fit():
    leaves, structure = un.tree_flatten([1, 2])
    with pytest.raises(un.ShapeError, match="room for 2 leaves; got 1"):
        un.tree_unflatten(structure, [1])
    with pytest.raises(un.ArgumentError, match="a structure from tree_flatten, and then"):
        un.tree_unflatten(leaves, structure)
