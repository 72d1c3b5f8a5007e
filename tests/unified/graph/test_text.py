import re

import numpy as np

import unified as un

HOSTILE = 'a"]; evil [label="\\\n\x1b[31m&lt;'


def test_a_graph_reads_like_a_program():
    def model(x, flag):
        with un.name_scope("layer"):
            y = un.sum(x * 2, axis=1)
        return un.cond(flag, un.sin, un.cos, y)

    graph = un.make_graph(model, un.TensorSpec(("n", 2), "float32"), np.array(True))
    assert str(graph.optimize()) == (
        "graph model(x: float32[n, 2], flag: bool[]):\n"
        "    layer/constant: float32[] = constant(2.)\n"
        "    layer/multiply: float32[n, 2] = multiply(x, layer/constant)\n"
        "    layer/sum: float32[n] = sum(layer/multiply, axis=(1,), keepdims=False)\n"
        "    cond: float32[n] = cond(flag, layer/sum)\n"
        "        if_true(captured: float32[n]):\n"
        "            sin: float32[n] = sin(captured)\n"
        "            return sin\n"
        "        if_false(captured: float32[n]):\n"
        "            cos: float32[n] = cos(captured)\n"
        "            return cos\n"
        "    return cond"
    )
    dot = graph.optimize().to_dot()
    assert re.findall(r'cluster_\d+ { label="(.*?)"', dot) == [
        "cond: if_true",
        "cond: if_false",
        "layer",
    ]
    assert dot.count("->") == 12


def test_users_text_stays_text():
    def fn(x):
        with un.name_scope(HOSTILE):
            return -x

    graph = un.make_graph(fn, un.TensorSpec((HOSTILE,), float, HOSTILE))
    assert len(str(graph).splitlines()) == 3
    assert "\x1b" not in str(graph) + graph.to_dot()
    assert "evil" not in re.sub(r'"(\\.|[^"\\])*"', "", graph.to_dot())
