"""Pickling and deep-copying tensors, variables and compiled functions."""

import copy
import pickle

import numpy as np
import pytest

import unified as un


class Parameter(un.Variable):
    pass


class Counter:
    def __init__(self):
        self.count = un.Variable(0.0)
        self.step = un.function(self._step)

    def _step(self):
        self.count += 1


@un.function
def decorated(x):
    return x + 1


def repeat(x, times):
    return un.concat([x] * int(times))


@pytest.fixture(params=["pickle", "deepcopy"])
def clone(request):
    return copy.deepcopy if request.param == "deepcopy" else lambda x: pickle.loads(pickle.dumps(x))


@pytest.mark.parametrize(
    "array",
    [np.array(0.1), np.array([2**62 + 1]), np.array([True]), np.zeros((0, 3), np.float16)],
    ids=repr,
)
def test_a_tensor_keeps_its_values_shape_and_dtype(backend, clone, array):
    np.testing.assert_array_equal(clone(un.asarray(array)).numpy(), array, strict=True)


def test_a_copy_is_a_box_of_its_own_and_sharing_within_it_stays(backend, clone):
    x = un.asarray([1.0, 2.0])
    first, second = clone([x, x])
    first += 1
    assert (second.tolist(), x.tolist()) == ([2, 3], [1, 2])


def test_a_variable_keeps_its_settings(backend, clone):
    v = un.Variable([1.0], trainable=False, name="mean")
    twin = clone(v).assign_add(1)
    assert (type(twin), twin.trainable, twin.name) == (un.Variable, False, "mean")
    assert (twin.tolist(), v.tolist()) == ([2], [1])


def test_a_subclass_of_variable_keeps_its_class_and_attributes(clone):
    p = Parameter([1.0])
    p.rate = 3
    twin = clone(p)
    assert (type(twin), twin.rate) == (Parameter, 3)


def test_a_pickle_loads_onto_the_active_backend(backend):
    with un.backend("jax"):
        data = pickle.dumps(un.asarray([0.1]))
    loaded = pickle.loads(data)
    assert (loaded.backend, loaded.tolist()) == (backend.name, [0.1])


def test_a_compiled_function_keeps_its_settings(backend, clone):
    x = un.asarray([1.0])
    compiled = un.function(repeat, static="times")
    compiled(x, 2.0)
    assert clone(compiled)(x, 2.0).tolist() == [1, 1]
    assert clone(decorated)(x).tolist() == [2]


def test_a_copied_model_updates_its_own_variables(backend, clone):
    model = Counter()
    model.step()
    twin = clone(model)
    twin.step()
    assert (model.count.item(), twin.count.item()) == (1, 2)
