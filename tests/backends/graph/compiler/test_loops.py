"""What the stages look like: which values reach memory, and what is left to NumPy."""

import re

import numpy as np
import pytest

import unified as un
from benchmarks.memory import allocated_by
from unified.backends.graph.compiler import arenas, compiled
from unified.backends.graph.compiler.lowering import RULES

X = np.linspace(0.5, 1, 6000).reshape(100, 60)


def count_nests(text):
    return len(re.findall(r"(?m)^for i\d", text))


def test_the_three_stages(on_graph):
    graph = un.make_graph(lambda x: un.sum(un.exp(x[::2].T) * 2, axis=0), X)
    stages = on_graph.stages(graph)
    assert "= exp(" in stages.graph
    assert "out0[i0] = add.reduce((exp(in0[120*i0 + i1]) * 2.0))" in stages.loops
    assert "call <" in stages.llvm
    assert not re.search(r"\b(fast|contract|reassoc|nnan|ninf|arcp|afn)\b", stages.llvm)


def test_every_required_primitive_is_native():
    required = {name for name, op in un.primitives().items() if op.required}
    assert required - RULES.keys() == {"complex", "imag", "real"}  # of complex dtypes alone


def test_a_sum_of_shifted_slices_is_one_pass(loops):
    gradient = un.grad(lambda x: un.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2))
    assert count_nests(loops(gradient, un.TensorSpec([1_000_000], float))) == 1


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: (un.sum(y := un.tanh(x)), un.max(y), y * 2),
        lambda x: un.sum(x[np.arange(0, 150, 3)] * x[::-24]),
        lambda x: un.sqrt(un.sum(un.reshape(x, (-1, 3)) ** 2, axis=1)),
        lambda x: (y := un.exp(un.reshape(x, (40, 30))), un.sum(y.T * 2, axis=0)),
    ],
)
def test_one_loop_is_enough(fn, loops):
    text = loops(fn, X.ravel()[:1200])
    assert count_nests(text) == 1, text


def test_random_numbers_take_one_loop_and_no_memory(loops):
    text = loops(lambda key: un.random.normal(key, (50, 70), dtype="float32"), un.random.key(0))
    assert len(text.splitlines()) == 2, text


def test_only_what_has_no_rule_is_left_to_numpy(loops):
    def fn(x):
        return un.scan(lambda a, b: (un.tanh(a + un.fft.irfft(un.fft.rfft(b))), None), x[0], x)[0]

    text = loops(fn, X)
    assert re.findall(r"numpy\['(.*)'\]", text) == ["rfft, irfft"]
    assert "tanh(" in text


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("in_a_branch", [False, True])
def test_a_step_that_updates_a_part_of_its_state_touches_only_that(axis, in_a_branch, loops):
    def fn(x, indices):
        def update(x, i):
            x, key = x.copy(), (*[slice(None)] * axis, i)
            old = x[key]
            x[key] = old * 2 + x[(*key[:-1], 0)]
            return x, un.sum(old)

        def step(x, i):
            return (
                un.cond(i > 0, update, lambda x, i: (x, x[0, 0, 0]), x, i)
                if in_a_branch
                else update(x, i)
            )

        return un.scan(step, x, indices)

    args = np.arange(50.0**3).reshape(50, 50, 50), np.array([3, 0, 3, 7])
    text = loops(fn, *args)
    steps = text[text.index("in range(4):") :].splitlines()[1:]
    body = [line for line in steps if line.startswith("    ")]
    assert not [
        line for line in body if "125000" in line or "out0[:]" in line or line.endswith("= out0")
    ], text
    with un.backend("numpy"):
        expected = fn(*map(un.asarray, args))
    for found, wanted in zip(un.function(fn)(*args), expected, strict=True):
        np.testing.assert_array_equal(found.numpy(), wanted.numpy())


def test_what_a_loop_does_not_change_is_computed_ahead_of_it(loops):
    text = loops(lambda x, w: un.scan(lambda h, _: (h * un.exp(w), None), x, None, 9)[0], X, X)
    assert text.index("exp(") < text.index("range(9)")


def test_a_loop_drops_what_nobody_reads(loops):
    def fn(x):
        return un.scan(lambda s, _: ((s[0] + 1, un.sin(s[1])), un.cos(s[0])), (x, x), None, 9)[0][0]

    assert not re.search("sin|cos", loops(fn, X))


def test_a_chain_of_products_needs_no_more_memory_than_two_of_its_values(on_graph):
    def fn(x, w):
        for _ in range(6):
            x = un.tanh(x @ w)
        return x

    args = un.asarray(np.ones((20_000, 32))), un.asarray(np.eye(32))
    un.function(fn)(*args)
    assert allocated_by(lambda: un.function(fn)(*args)) < 2.3 * args[0].numpy().nbytes


def test_all_functions_together_keep_a_bounded_amount(on_graph, monkeypatch):
    monkeypatch.setattr(arenas, "MAX_KEPT_BYTES", 5_000_000)
    fn = un.function(lambda x: un.sum((y := un.exp(x)) / un.sum(y)))
    inputs = [un.asarray(np.ones(250_000 + extra)) for extra in range(8)]
    assert allocated_by(lambda: [fn(x) for x in inputs]) < 7_000_000


def test_a_loop_that_takes_no_step_does_not_do_what_moved_out_of_it(on_graph):
    def fn(x, steps):
        def step(state):
            return state[0] + 1, state[1] + un.sum(un.sin(x[:, None] * x))

        return un.while_loop(lambda state: state[0] < steps, step, (0, 0.0))[1]

    assert un.function(fn)(np.ones(350_000), un.asarray(0)).item() == 0  # or it takes minutes
    found = un.function(fn)(np.ones(300), un.asarray(2)).item()
    assert found == pytest.approx(2 * 300**2 * np.sin(1), rel=1e-14)


def test_the_code_grows_linearly_in_functions_of_bounded_length(on_graph):
    def llvm(steps):
        def fn(x):
            for step in range(steps):
                x = un.sin(x) * step + x[::-1]
            return x

        return on_graph.stages(un.make_graph(fn, np.ones(3))).llvm

    short, long = llvm(300), llvm(1200)
    assert long.count("\n") < 4.2 * short.count("\n")
    assert max(part.count("\n") for part in long.split("define")) < 2000


def test_a_graph_past_the_limit_runs_as_a_numpy_program(on_graph, monkeypatch):
    monkeypatch.setattr(compiled, "MAX_NODES", 5)
    monkeypatch.setattr(compiled, "machine_code", None)
    found = un.function(lambda x: un.cos(un.sin(un.exp(x) + x) * x) - x)(X)
    np.testing.assert_array_equal(found.numpy(), np.cos(np.sin(np.exp(X) + X) * X) - X)
