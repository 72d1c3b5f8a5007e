"""Tensors and handles act as Python objects do, whether or not the core is compiled."""

import copy
import gc
import inspect
import pickle
import weakref

import pytest

import unified as un


class Tagged(un.Tensor):
    def __init__(self, values, tag):
        super().__init__(un.asarray(values).handle)
        self.tag = tag

    def __add__(self, other):
        return self.tag, super().__add__(other)

    def __rmul__(self, other):
        return self.tag


class Mixin:
    def doubled(self):
        return self * 2


class Parameter(Mixin, un.Variable):
    pass


def test_a_subclass_overrides_operators(backend):
    x, plain = Tagged([1.0, 2.0], "mine"), un.asarray([3.0, 4.0])
    tag, total = x + plain
    assert (tag, total.tolist()) == ("mine", [4, 6])
    assert plain * x == "mine"
    assert (plain + x).tolist() == [4, 6]
    assert (x - plain).tolist() == [-2, -2]
    assert [x[1].item() for _ in range(5)] == [2] * 5


def test_a_variable_takes_a_mixin(mode):
    p = Parameter([1.0, 2.0])

    def slope():
        with un.GradientTape() as tape:
            y = un.sum(p.doubled() * p)
        return tape.gradient(y, p)

    assert mode(slope)().tolist() == [4, 8]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickling(backend, protocol):
    x, v = pickle.loads(pickle.dumps([un.arange(2), un.Variable([3.0], name="v")], protocol))
    assert (type(x), x.tolist()) == (un.Tensor, [0, 1])
    assert (type(v), v.tolist(), v.name) == (un.Variable, [3], "v")


def test_weak_references(backend):
    x = un.ones(2) + 1
    tensor, handle = weakref.ref(x), weakref.ref(x.handle)
    assert tensor() is x
    assert handle() is x.handle
    del x
    gc.collect()
    assert tensor() is None
    assert handle() is None


def test_a_cycle_through_a_tensor_is_collected():
    x = Tagged([1.0], None)
    x.tag, tensor = x, weakref.ref(x)
    del x
    gc.collect()
    assert tensor() is None


def test_handles_and_operations_are_of_the_interface(backend):
    x = un.ones(2)
    assert isinstance(x.handle, un.TensorHandle)
    assert isinstance(backend.operation("add"), un.Operation)
    assert un.Tensor(*backend.operation("add").execute(x.handle, x.handle)).tolist() == [2, 2]


def test_a_handle_can_be_copied():
    assert copy.copy(un.ones(2).handle).numpy().tolist() == [1, 1]


def test_a_tensor_that_was_never_initialised_raises():
    for use in (lambda x: x + 1, lambda x: x[0], lambda x: x.shape, un.sum):
        with pytest.raises(AttributeError):
            use(un.Tensor.__new__(un.Tensor))


def test_none_in_place_of_a_tensor_raises():
    def rule(op):
        return un.extend.SparseBackward(lambda g: g, lambda total, g: None, 1)

    registry, x = un.gradient_registry.copy(), un.asarray(1.0)
    registry.register("sin", rule, replace=True)
    with un.GradientTape(registry=registry) as tape:
        tape.watch(x)
        y = un.sin(x) + un.sin(x)
    with pytest.raises(AttributeError):
        tape.gradient(y, x)


def test_a_handle_may_have_a_shape_of_its_own_class():
    class Size(tuple):
        pass

    x = un.asarray([[1.0, 2.0], [3.0, 4.0]])
    x.handle.shape = Size(x.shape)
    assert x[1].tolist() == [3, 4]
    x[0] = x[1]
    assert x.tolist() == [[3, 4], [3, 4]]


def test_functions_keep_their_signatures_and_pickle():
    assert list(inspect.signature(un.sum).parameters)[:2] == ["x", "axis"]
    assert pickle.loads(pickle.dumps(un.sum)) is un.sum
