import re
from unittest import mock

import jax
import numpy as np
import pytest

import unified as un

WORDS = {"highest": "HIGHEST", "tensorfloat32": "HIGH", "bfloat16": "DEFAULT"}


@pytest.fixture
def lowered():
    """Give a list that gets the precision of each product that XLA is asked to compile."""
    found, compile_ = [], jax.stages.Lowered.compile

    def noting(self, *args, **kwargs):
        for line in self.as_text().splitlines():
            if "dot_general" in line or "stablehlo.convolution" in line:
                found.append([*re.findall(r"HIGHEST|HIGH", line), "DEFAULT"][0])
        return compile_(self, *args, **kwargs)

    with mock.patch.object(jax.stages.Lowered, "compile", noting), un.backend("jax"):
        yield found


@pytest.mark.parametrize("compile", [lambda fn: fn, un.function], ids=["eager", "compiled"])
def test_it_reaches_the_program_and_its_cache_key(lowered, compile):
    x, square = un.ones((37, 37), un.float32), compile(lambda x: x @ x)
    square(x)
    for _ in range(2):
        for name in ("tensorfloat32", "bfloat16"):
            with un.matmul_precision(name):
                assert square(x)[0, 0] == 37
    assert lowered == list(WORDS.values())


def test_a_block_inside_a_graph_holds_there_and_is_saved(lowered, tmp_path):
    def products(x):
        with un.matmul_precision("tensorfloat32"):
            rough = un.scan(lambda y, _: (y @ x, None), x, length=2)[0] + x @ x
        return rough + x @ x

    x = np.ones((3, 3), np.float32)
    with un.matmul_precision("bfloat16"):  # around the tracing, it is no part of the graph
        un.make_graph(products, x).optimize().save(tmp_path / "graph")
    assert un.load_graph(tmp_path / "graph")(x)[0, 0] == 9 + 3 + 3
    assert sorted(lowered) == ["HIGH", "HIGH", "HIGHEST"]


def test_convolutions_follow_it(lowered):
    with un.matmul_precision("tensorfloat32"):
        un.function(un.nn.conv)(np.ones((1, 2, 9), np.float32), np.ones((3, 2, 2), np.float32))
    assert lowered == ["HIGH"]


def test_an_unknown_precision_is_refused():
    with pytest.raises(ValueError, match="'highest', 'tensorfloat32', 'bfloat16'"):
        un.matmul_precision("high")
