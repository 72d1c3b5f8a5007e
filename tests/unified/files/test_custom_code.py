"""Custom ops and custom gradients, whose Python no file holds."""

import numpy as np
import pytest

import unified as un
from tests.unified.files.support import spec, steep
from unified._interface.definitions import DEFINITIONS


def test_a_missing_op_is_named_and_loads_once_it_is_defined(tagged, path):
    un.make_graph(un.checkpoint(lambda x: tagged(x, k=1)), spec()).save(path)
    del DEFINITIONS["tagged"]
    with pytest.raises(un.FormatError, match=r"not defined here: 'tagged'.*define_op"):
        un.load_graph(path)
    un.define_op("tagged", {"numpy": lambda x, k: x + k})
    assert un.load_graph(path)(5.0).item() == 6


def test_an_op_that_now_gives_another_shape_is_refused(tagged, path):
    un.make_graph(tagged, spec(2)).save(path)
    un.define_op("tagged", {"numpy": np.sum}, infer=lambda x: spec(), replace=True)
    with pytest.raises(un.FormatError, match=r"says \(float64\[2\]\), and the op gives"):
        un.load_graph(path)


@pytest.mark.parametrize(
    "value", [len, [object()], {1}, np.dtype("U2"), np.array([None])], ids=type
)
def test_an_attribute_that_would_need_pickle_is_refused(tagged, path, value):
    with pytest.raises(un.DTypeError, match="the attribute 'setting' of the node 'tagged'"):
        un.make_graph(lambda x: tagged(x, setting=value), spec()).save(path)
    assert not path.exists()


def test_a_fixed_argument_that_would_need_pickle_is_refused(path):
    with pytest.raises(un.DTypeError, match=r"args\[1\]\['act'\] of the graph holds"):
        un.make_graph(lambda x, fns: fns["act"](x), spec(), {"act": un.tanh}).save(path)


def test_a_custom_gradient_survives_to_second_order(backend, reloaded):
    loaded, x = reloaded(un.make_graph(steep, spec())), un.asarray(2.0)
    assert [fn(x).item() for fn in (loaded, un.grad(loaded), un.grad(un.grad(loaded)))] == [2, 6, 3]


def test_a_custom_gradient_in_a_loop_keeps_what_it_closed_over(reloaded):
    scale = un.asarray(5.0)

    @un.custom_gradient
    def step(x):
        y = x + 1
        return y, lambda g: [g * y * scale]

    graph = un.make_graph(lambda x: un.scan(lambda c, _: (step(c), None), x, length=2)[0], spec())
    assert un.grad(reloaded(graph))(un.asarray(1.0)).item() == (2 * 5) * (3 * 5)


def test_saving_says_when_a_custom_gradient_cannot_be_kept(path):
    @un.custom_gradient
    def peeking(x):
        return x + 0, lambda g: [g * float(g)]

    with pytest.raises(un.GradientError, match=r"custom gradient of .*peeking cannot be saved"):
        un.make_graph(peeking, spec()).save(path)
    assert not path.exists()


def test_a_gradient_that_uses_itself_is_saved_under_vmap(tmp_path):
    @un.custom_gradient
    def grown(x):
        return un.exp(x), lambda g: [g * grown(x)]

    un.make_graph(un.vmap(un.grad(un.checkpoint(grown))), np.ones(2)).save(tmp_path / "graph")
    loaded = un.load_graph(tmp_path / "graph")
    np.testing.assert_allclose(un.grad(lambda x: loaded(x).sum())(np.ones(2)), [np.e] * 2)
