"""What a trace cannot do raises `TraceError`, quoting the user's line."""

import dataclasses
import math
import operator

import numpy as np
import pytest

import unified as un

IMPOSSIBLE = {
    "if": lambda x: x if x[0] > 0 else -x,
    "numpy": lambda x: x.numpy(),
    "item": lambda x: x[0].item(),
    "tolist": lambda x: x.tolist(),
    "float": lambda x: math.exp(x[0]),
    "int": lambda x: int(x[0]),
    "in": lambda x: 1 in x,
    "asarray": lambda x: np.asarray(x),
    "numpy function": lambda x: np.i0(x),
    "dlpack": lambda x: np.from_dlpack(x),
    "handle": lambda x: x.handle.numpy(),
    "range": lambda x: range(un.argmax(x)),
    "mask": lambda x: x[x > 0],
    "shape": lambda x: un.zeros(un.argmax(x)),
    "reshape": lambda x: x.reshape(un.argmax(x), -1),
    "slice": lambda x: x[: un.argmax(x)],
    "arange": lambda x: un.arange(x[0]),
    "Variable": lambda x: un.Variable(x),
}


@dataclasses.dataclass
class Holder:
    x: object


@pytest.mark.parametrize("name", IMPOSSIBLE)
def test_the_error_quotes_the_line(backend, name):
    fn = IMPOSSIBLE[name]
    with pytest.raises(un.TraceError) as caught:
        un.function(fn)(un.ones(2))
    assert f'{__file__}:{fn.__code__.co_firstlineno}: "{name}": lambda' in str(caught.value)
    assert un.current_backend() is backend


def test_a_closed_over_tensor_and_a_float_argument_cannot_be_read_either(backend):
    flag = un.asarray(True)
    with pytest.raises(un.TraceError, match="if flag else"):
        un.function(lambda: 1 if flag else 0)()
    with pytest.raises(un.TraceError, match="static"):
        un.function(lambda rate: 1 if rate > 0 else 0)(0.5)


@pytest.mark.parametrize(
    "change",
    [
        lambda tree: operator.setitem(tree, "w", tree["w"] + 1),
        lambda tree: operator.setitem(tree, "new", None),
        lambda tree: tree.pop("w"),
        lambda tree: tree["list"].append(1),
        lambda tree: tree["list"].reverse(),
        lambda tree: setattr(tree["holder"], "x", tree["holder"].x + 1),
    ],
)
def test_changing_an_argument_container_is_refused(backend, change):
    w = un.asarray(1.0)
    tree = {"w": w, "list": [1, 2], "holder": Holder(0.5)}
    with pytest.raises(un.TraceError, match=r"(?s)changes a container.*un\.function\(change\)"):
        un.function(change)(tree)
    assert tree.pop("w") is w
    assert tree == {"list": [1, 2], "holder": Holder(0.5)}


@pytest.mark.parametrize(
    "use",
    [
        lambda leaked: leaked + 1,
        lambda leaked: leaked.numpy(),
        lambda leaked: un.Variable(leaked),
        lambda leaked: un.function(lambda x: x + 1)(leaked),
        lambda leaked: un.function(lambda: leaked + 1)(),
        lambda leaked: un.function(lambda: leaked)(),
        lambda leaked: un.grad(un.sum)(leaked),
    ],
)
def test_a_value_used_after_its_trace_names_where_it_was_made_and_used(backend, use):
    kept = []
    un.function(lambda x: kept.append(x * 2))(un.ones(2))
    with pytest.raises(un.TraceError, match=r"(?s)kept\.append\(x \* 2\).*after its trace.*leaked"):
        use(kept[0])


def test_replacing_a_closed_over_tensor_fails_on_the_next_call(backend):
    state = {"w": un.asarray(1.0)}

    @un.function
    def step():
        state["w"] = state["w"] + 1

    step()
    with pytest.raises(un.TraceError, match="Variable"):
        step()


def test_a_traced_tensor_can_be_printed():
    shown = un.function(lambda x: [repr(x), str(x), f"{x:.2f}"])(un.ones(2))
    assert shown == ["Tensor(traced float64[2])"] * 3
