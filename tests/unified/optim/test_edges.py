"""What the optimisers do at the edges, and what they refuse."""

import pickle
from collections import OrderedDict

import numpy as np
import pytest

import unified as un
from unified.optim import adamw, apply_updates, chain, clip_by_global_norm, sgd

PARAMS = {"w": np.ones((2, 3), "float32"), "b": [np.ones(3, "float32"), None]}


def everything(rate=0.1):
    return chain(clip_by_global_norm(1.0), sgd(rate, momentum=0.9), adamw(rate), sgd(rate))


def first_update(optimiser, grads, params=PARAMS):
    return optimiser.update(grads, optimiser.init(params), params)[0]


@pytest.mark.parametrize("dtype", [un.float32, un.bfloat16, un.complex64], ids=str)
@pytest.mark.parametrize("rate", [0.1, np.float64(0.1), lambda step: un.astype(step, "float32")])
def test_narrow_parameters_ask_for_no_64_bit_float(dtype, rate):
    def step(params):
        return apply_updates(params, first_update(everything(rate), params, params))

    graph = un.make_graph(step, un.tree_map(lambda x: x.astype(dtype), PARAMS))
    dtypes = {x.dtype for node in graph.nodes for x in (*node.inputs, *node.outputs)}
    assert dtype in dtypes
    assert not dtypes & {un.float64, un.complex128}


def test_a_wide_rate_or_gradient_widens_no_state():
    optimiser = everything(un.asarray(0.1))
    state = optimiser.init(PARAMS)
    _, after = optimiser.update(un.tree_map(np.float64, PARAMS), state, PARAMS)
    assert un.tree_map(lambda x: x.dtype, after) == un.tree_map(lambda x: x.dtype, state)


def test_no_argument_changes():
    def rate(step):
        step += 1
        return 0.1 * step

    optimiser, params = everything(rate), un.tree_map(un.Variable, PARAMS)
    state = optimiser.init(params)
    apply_updates(params, optimiser.update(params, state, params)[0])
    assert all(un.all(x == 1) for x in un.tree_leaves(params))
    assert all(un.all(x == 0) for x in un.tree_leaves(state))


def test_a_state_loads_without_a_model_and_an_optimiser_pickles(tmp_path):
    state = everything().init(PARAMS)
    un.save(tmp_path / "state", state)
    loaded = un.load(tmp_path / "state")
    _, after = pickle.loads(pickle.dumps(everything())).update(PARAMS, loaded, PARAMS)
    assert un.tree_flatten(after)[1] == un.tree_flatten(loaded)[1] == un.tree_flatten(state)[1]


@pytest.mark.parametrize("tree", [None, {}, [None, ()]])
def test_a_tree_may_have_no_leaves(tree):
    assert apply_updates(tree, first_update(everything(), tree, tree)) == tree


def test_leaves_are_paired_by_key():
    params = OrderedDict(w=np.array(1.0), b=np.array(2.0))
    found = apply_updates(params, {"b": 20.0, "w": 10.0})
    assert [(key, x.item()) for key, x in found.items()] == [("w", 11), ("b", 22)]
    updates = first_update(
        adamw(1.0, weight_decay=0.5, mask={"w": False, "b": True}), {"b": 0.0, "w": 0.0}, params
    )
    assert un.tree_map(float, updates) == {"w": 0, "b": -1}


def test_the_count_stops_at_its_limit():
    optimiser = adamw(0.5, weight_decay=0.0, b1=0.0, b2=0.0, eps=0.0)
    state = optimiser.init(1.0) | {"count": un.asarray(2**31 - 1, un.int32)}
    update, state = optimiser.update(3.0, state, 1.0)
    assert (update.item(), state["count"].item()) == (-0.5, 2**31 - 1)


@pytest.mark.parametrize(
    ("given", "limit", "expected"),
    [
        ([3e30, 4e30], 1e-20, [6e-21, 8e-21]),
        ([3e-30, 4e-30], 1e-30, [6e-31, 8e-31]),
        ([0, 0], 0.0, [0, 0]),
        ([3, 4], np.inf, [3, 4]),
        ([3, np.nan], 1.0, [np.nan, np.nan]),
    ],
)
def test_clipping_at_the_ends_of_float32(given, limit, expected):
    found = first_update(clip_by_global_norm(limit), list(np.array(given, "float32")))
    np.testing.assert_allclose(un.stack(found).numpy(), expected, 1e-6)


def test_a_gradient_of_zero_can_be_differentiated():
    optimiser = chain(clip_by_global_norm(1.0), adamw(0.5, eps=0.25))
    slope = un.grad(lambda g: un.sum(first_update(optimiser, g, un.ones(2))))(un.zeros(2))
    np.testing.assert_allclose(slope.numpy(), [-2, -2])  # of -0.5 * g / (abs(g) + 0.25)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sgd(-0.1), un.DomainError, "sgd: expected learning_rate to be 0 or more"),
        (lambda: sgd(np.nan), un.DomainError, "got nan"),
        (lambda: sgd("0.1"), un.ArgumentError, "a number or a tensor as learning_rate"),
        (lambda: sgd(0.1, momentum=True), un.ArgumentError, "as momentum"),
        (lambda: sgd(un.ones(2)), un.ShapeError, "a scalar as learning_rate"),
        (lambda: sgd(un.asarray(1j)), un.DTypeError, "a real number"),
        (lambda: adamw(0.1, b2=1), un.DomainError, "b2 to be 0 or more, below 1"),
        (lambda: adamw(0.1, eps=-1), un.DomainError, "eps"),
        (lambda: clip_by_global_norm(-1), un.DomainError, "max_norm"),
        (lambda: chain([sgd(0.1)]), un.ArgumentError, "each as its own argument"),
        (lambda: first_update(sgd(lambda step: None), PARAMS), un.ArgumentError, "the result of"),
        (lambda: sgd(0.1).init({"n": 3}), un.DTypeError, r"floats as params\['n'\]"),
        (lambda: sgd(0.1).init(["relu"]), un.ArgumentError, r"a tensor as params\[0\]"),
        (lambda: adamw(0.1, mask={"w": True}).init(PARAMS), un.ShapeError, "the mask differs"),
        (lambda: adamw(0.1, mask=PARAMS).init(PARAMS), un.ArgumentError, "True or False"),
        (lambda: adamw(0.1).update(1.0, adamw(0.1).init(1.0)), un.ArgumentError, "the parameters"),
        (lambda: adamw(0.1).update(PARAMS, PARAMS, PARAMS), un.ShapeError, "expected the state"),
        (lambda: sgd(0.1).update(1.0, sgd(0.1, momentum=0).init(1.0)), un.ShapeError, "'trace'"),
        (lambda: sgd(0.1).update(1.0, {"count": [0, 0]}), un.ShapeError, "use un.vmap"),
        (lambda: everything().update(1.0, ({},)), un.ShapeError, "tuple of 4; got a tuple of 1"),
        (lambda: first_update(adamw(0.1), 1j, 1.0), un.DTypeError, "cannot hold the complex128"),
        (lambda: first_update(sgd(0.1), PARAMS | {"w": None}), un.ShapeError, r"params\['w'\] is"),
        (lambda: first_update(adamw(0.1), PARAMS | {"w": 1.0}), un.ShapeError, r"grads\['w'\] has"),
        (lambda: apply_updates([1.0], (1.0,)), un.ShapeError, "differ in structure"),
        (lambda: apply_updates([1], [0.5]), un.DTypeError, r"params\[0\] is int64"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(call, error, message):
    with pytest.raises(error, match=message):
        call()
