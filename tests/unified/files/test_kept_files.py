"""Files that earlier releases wrote still open, and still mean the same."""

import re

import numpy as np
import pytest
import safetensors

import unified as un
from tests.unified.files import support
from tests.unified.files.keep_new_ops import KEPT, ops_not_kept
from tests.unified.files.support import RawFile

FILES = sorted(KEPT.glob("*.safetensors"))
each_file = pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)


def stored_beside(file):
    """Return the inputs and the expected output of each op."""
    inputs, expected = {}, {}
    with np.load(file.with_suffix(".npz")) as arrays:
        for name, array in arrays.items():
            kind, op, *_ = name.split(".")
            if kind == "expected":
                expected[op] = array
            else:
                inputs.setdefault(op, []).append(array)
    return inputs, expected


def test_every_op_is_in_a_kept_file():
    assert ops_not_kept() == [], "add a file with keep_new_ops.py"


@each_file
def test_a_kept_file_computes_what_numpy_and_scipy_do(backend, file):
    inputs, expected = stored_beside(file)
    found = un.load_graph(file)(inputs)
    assert found.keys() == expected.keys()
    for op, array in expected.items():
        if array.dtype.kind in "fc":
            np.testing.assert_allclose(
                found[op].numpy(), array, 1e-11, 1e-13, err_msg=op, strict=True
            )
        else:
            np.testing.assert_array_equal(found[op].numpy(), array, op, strict=True)


def test_the_first_file_has_version_1_and_keeps_its_custom_gradient():
    file = KEPT / "version1.safetensors"
    assert RawFile(file.read_bytes()).facts["version"] == 1
    graph, (inputs, _) = un.load_graph(file), stored_beside(file)
    (x,) = inputs["custom_gradient"]

    def loss(x):
        return un.sum(graph(inputs | {"custom_gradient": [x]})["custom_gradient"])

    np.testing.assert_allclose(un.grad(loss)(un.asarray(x)), support.model_gradient(x), 1e-11)


@each_file
def test_a_kept_file_is_safetensors_and_names_no_folder(file):
    with safetensors.safe_open(file, "numpy") as opened:
        assert not re.search(r'"([A-Z]:|/\w)|/\w+\.py', opened.metadata()["unified"])
