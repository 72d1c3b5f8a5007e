"""Containers as arguments and results of a compiled function."""

import dataclasses
from collections import namedtuple

import numpy as np
import pytest

import unified as un

Result = namedtuple("Result", "value note")


@dataclasses.dataclass
class Layer:
    weight: object
    power: object = dataclasses.field(default=1, metadata={"static": True})


@dataclasses.dataclass
class Tracked:
    weight: object

    def __post_init__(self):
        self.scale = 1
        self.calls = un.zeros(())


class Params(dict):
    pass


class AttrDict(dict):
    def __init__(self, **items):
        super().__init__(**items)
        self.__dict__ = self


def test_any_tree_can_be_passed_and_returned(mode):
    def rearrange(params):
        value = params["layers"][0].weight + 1
        return {"z": Result(Layer(value, 3), "text"), "a": [None, 7, Params(k=value)]}

    result = mode(rearrange)(Params(layers=[Layer(un.asarray(1.0))], unused=None))
    plain = un.tree_map(lambda x: x.item() if isinstance(x, un.Tensor) else x, result)
    assert plain == {"z": Result(Layer(2, 3), "text"), "a": [None, 7, {"k": 2}]}
    assert (list(plain), type(plain["z"]), type(plain["a"][2])) == (["z", "a"], Result, Params)


def test_a_static_field_is_part_of_the_signature(backend):
    apply = un.function(lambda layer: layer.weight * int(layer.power) * layer.power)
    results = [apply(Layer(un.asarray(3), power)) for power in (2, 3, 2.0, 2)]
    assert [repr(result.item()) for result in results] == ["12", "27", "12.0", "12"]
    assert apply.trace_count == 3


@pytest.mark.parametrize("kind", [dict, Params])
def test_the_function_sees_the_order_of_a_dict(mode, kind):
    stack = mode(lambda params: un.stack(list(params.values())))
    a, b = un.asarray(1), un.asarray(2)
    assert stack(kind(a=a, b=b)).tolist() == [1, 2]
    assert stack(kind(b=b, a=a)).tolist() == [2, 1]


def test_dict_keys_that_compare_equal_are_told_apart():
    weigh = un.function(lambda terms: sum(key * x for key, x in terms.items()))
    x = un.asarray(1)
    assert [weigh({key: x}).dtype for key in (1, 1.0)] == [np.int64, np.float64]


def test_tensors_inside_containers_are_updated_in_place(mode):
    def bump(params, layer):
        params["w"] += 1
        layer.weight *= 3

    params, layer = Params(w=un.asarray(1.0)), Layer(un.asarray(2.0))
    mode(bump)(params, layer)
    assert (params["w"].item(), layer.weight.item()) == (2, 6)


def test_each_instance_of_a_dict_subclass_has_its_own_attributes():
    apply, results = un.function(lambda params: params["w"] * params.scale), []
    for scale in (2, 3):
        params = Params(w=un.asarray(1))
        params.scale = scale
        results.append(apply(params).item())
    assert results == [2, 3]


def test_a_dict_whose_items_are_its_attributes_is_traced_through_them():
    gradient = un.function(un.grad(lambda params: params.w * params.w))
    assert [gradient(AttrDict(w=un.asarray(w)))["w"].item() for w in (1.0, 3.0)] == [2, 6]


def test_a_dataclass_arrives_with_its_attributes_that_are_not_fields():
    @un.function
    def apply(model):
        model.calls += 1
        return model.weight * model.scale

    model = Tracked(un.asarray(2))
    model.scale = 5
    assert (apply(model).item(), model.calls.item()) == (10, 1)


def test_closed_over_variables_can_key_an_optimisers_state(mode):
    a, b = un.Variable([1.0, 2.0]), un.Variable([1.0, 2.0])
    moments = {a: un.ones(2), b: un.zeros(2)}

    @mode
    def step(moments):
        for v in (a, b):
            moments[v] += 1
            v -= moments[v]

    step(moments)
    step(moments)
    assert (a.tolist(), b.tolist()) == ([-4, -3], [-2, -1])


def test_looking_up_a_variable_that_was_passed_raises_rather_than_misses():
    v = un.Variable([1.0, 2.0])
    rates = {v: 2}
    with pytest.raises(un.TraceError, match=r"(?s)Close over.*rates\.get"):
        un.function(lambda v: v * rates.get(v, 1))(v)
