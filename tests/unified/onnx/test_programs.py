"""Random programs in ONNX Runtime."""

import numpy as np
from hypothesis import given, settings

import unified as un
from tests.unified.onnx.runtime import Exported, assert_close
from unified.conformance import strategies


@settings(max_examples=40)
@given(strategies.programs(dtypes=["float64"]))
def test_values_are_numpys_and_gradients_are_the_graphs(program):
    graph = un.make_graph(program, *program.inputs).gradients()
    outputs, values = Exported(graph)(*program.inputs), program.reference()
    assert_close(outputs[: len(values)], values)
    assert_close(outputs, [y.numpy() for y in un.tree_leaves(graph(*program.inputs))], 1e-11)


@settings(max_examples=40)
@given(strategies.programs(dtypes=["float32"]))
def test_values_in_float32(program):
    outputs = Exported(un.make_graph(program, *program.inputs))(*program.inputs)
    assert_close(outputs, program.reference(), 256 * np.finfo("float32").eps)
