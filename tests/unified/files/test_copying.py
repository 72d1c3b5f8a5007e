"""Pickling and deep-copying graphs, and compiled functions with control flow."""

import copy
import pickle

import numpy as np
import pytest

import unified as un
from tests.unified.files import support
from tests.unified.files.support import assert_is_the_model, batch, exactly, model_graph, spec
from unified.conformance._dtypes import ALL as DTYPES


@pytest.fixture(params=["pickle", "deepcopy"])
def clone(request):
    return copy.deepcopy if request.param == "deepcopy" else lambda x: pickle.loads(pickle.dumps(x))


def test_a_graph_that_has_run_is_copied_without_its_executables(backend, clone):
    graph = model_graph()
    graph(batch(2))
    assert exactly(clone(graph)) == exactly(graph)


def test_a_copy_serves_other_sizes_and_keeps_its_custom_gradient(clone, reloaded):
    for graph in (model_graph(), reloaded(model_graph())):
        assert_is_the_model(clone(graph), batch(3))


def test_a_gradient_graph(clone):
    *_, gradient = clone(model_graph().gradients(of=1))(batch(3))
    np.testing.assert_allclose(gradient.numpy(), support.model_gradient(batch(3)), rtol=1e-11)


def test_a_compiled_function_with_control_flow(clone):
    compiled = un.function(support.model)
    compiled(batch(3))
    assert_is_the_model(clone(compiled), batch(3))


def test_a_copy_keeps_the_classes_of_its_trees(clone):
    result = clone(un.make_graph(un.linalg.slogdet, spec(2, 2)))(np.diag([-1.0, 1.0]))
    assert (result.sign.item(), result.logabsdet.item()) == (-1, 0)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype(clone, dtype):
    array = np.arange(3).astype(dtype)
    graph = un.make_graph(lambda x: un.concat([x, un.asarray(array)]), spec("n", dtype=dtype))
    for x in (un.asarray(array), un.Variable(array, trainable=False)):
        assert exactly(clone(graph)(clone(x)).numpy()) == exactly(np.tile(array, 2))
