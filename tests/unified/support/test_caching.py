import copy
import dataclasses
import weakref

import numpy as np
import pytest

from unified._support.caching import BoundedCache, exact_key


@dataclasses.dataclass(frozen=True)
class Setting:
    value: object


class Plain:
    pass


DISTINCT = [
    (1, 1.0),
    (1, True),
    (0.0, -0.0),
    (1.0, np.float64(1)),
    ((1,), (1.0,)),
    ((1,), [1]),
    ({"a": 0.0}, {"a": -0.0}),
    (frozenset({1}), frozenset({True})),
    (np.zeros(2, np.int64), np.zeros(2, np.float64)),
    (np.zeros((1, 2)), np.zeros((2, 1))),
    (Setting(1), Setting(1.0)),
    (Setting(0.0), Setting(-0.0)),
]


@pytest.mark.parametrize(("a", "b"), DISTINCT, ids=repr)
def test_values_that_a_program_can_tell_apart_have_different_keys(a, b):
    assert exact_key(a) != exact_key(b)
    assert {exact_key(a): "found"}[exact_key(copy.deepcopy(a))] == "found"


def test_nan_has_one_key():
    assert exact_key(float("nan")) == exact_key(float("nan"))


def test_a_key_neither_keeps_an_object_alive_nor_matches_its_successor():
    thing = Plain()
    key, reference = exact_key(thing), weakref.ref(thing)
    assert key == exact_key(thing)
    del thing
    assert reference() is None
    assert all(key != exact_key(Plain()) for _ in range(10))  # these reuse its address


def test_a_full_cache_drops_the_entry_that_was_used_longest_ago():
    cache = BoundedCache(2)
    cache.put("a", 1)
    cache.put("b", 2)
    cache.get("a")
    cache.put("c", 3)
    assert [cache.get(key) for key in "abc"] == [1, None, 3]
