"""A complaint about an idiom of NumPy names `wrap_numpy`, where that would help."""

import math

import numpy as np
import pytest

import unified as un

X = np.array([1.0, 3.0, 2.0])


def assign_into_slice(x):
    y = x * 2
    y[1:][0] = 5
    return y.sum()


def add_to_view(x):
    y = x * 2
    tail = y[1:]
    tail += 1
    return y.sum()


def add_to_scalar(x):
    first = total = x[0]
    total += 1
    return first * total


def add_to_array(x):
    total = np.zeros(3)
    total += x
    return total.sum()


CUTTING = {
    "math": lambda x: math.sin(x[0]),
    "complex": lambda x: abs(complex(x[0])),
    "array": lambda x: np.array([x[0], x[1]]).sum(),
    "into an array": add_to_array,
    "into a slice": assign_into_slice,
}
UNTRACEABLE = CUTTING | {
    "if": lambda x: x[0] if x[1] > 0 else x[2],
    "item": lambda x: x[0].item(),
    "tolist": lambda x: sum(x.tolist()),
    "index of a constant": lambda x: X[np.argmax(x)],
    "mask": lambda x: x[x > 1].sum(),
    "nonzero": lambda x: x[np.nonzero(x > 1)].sum(),
    "slice": lambda x: x[: np.argmax(x)].sum(),
}


@pytest.mark.parametrize(
    ("transform", "fn"),
    [pytest.param(un.value_and_grad, fn, id=f"followed {name}") for name, fn in CUTTING.items()]
    + [pytest.param(un.function, fn, id=f"traced {name}") for name, fn in UNTRACEABLE.items()],
)
def test_an_error_names_it_and_it_helps(transform, fn):
    with pytest.raises(un.UnifiedError, match=r"un\.wrap_numpy"):
        transform(fn)(un.asarray(X))
    value = un.tree_leaves(transform(un.wrap_numpy(fn))(un.asarray(X)))[0]
    assert value.item() == pytest.approx(fn(X))


@pytest.mark.parametrize("fn", [add_to_view, add_to_scalar])
def test_a_warning_names_it_and_it_helps(fn):
    with pytest.warns(un.MeaningWarning, match=r"un\.wrap_numpy"):
        fn(un.asarray(X))
    assert un.wrap_numpy(fn)(un.asarray(X)).item() == fn(X)


@pytest.mark.parametrize(
    "fn", [lambda x: np.packbits(x > 0), np.unique, np.from_dlpack, lambda x: x.numpy()]
)
def test_it_is_not_named_where_it_would_not_help(fn):
    with pytest.raises(un.TraceError) as caught:
        un.function(fn)(un.asarray(X))
    assert "un.wrap_numpy" not in str(caught.value).partition("\n")[0]


def test_it_is_not_named_to_one_who_uses_it():
    with pytest.raises(un.TraceError, match="depends on values") as caught:
        un.function(un.wrap_numpy(lambda x: un.nonzero(x > 1)))(un.asarray(X))
    assert "un.wrap_numpy" not in str(caught.value).partition("\n")[0]
