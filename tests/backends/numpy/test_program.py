"""Nothing that a user wrote becomes part of a generated program's text."""

import numpy as np
import pytest

import unified as un
from unified._interface.host import host_backend
from unified.backends.numpy.program.writing import Program

NAMES = ["a b", "x0", "v0", "k0", "asarray", "lambda", "'); 1 / 0 #", "\n    1 / 0", "{0}", "größe"]


class Unprintable:
    def __repr__(self):
        return "1 / 0"


def build(text):
    """Return a function in which `text` names the function, a variable, an op and an attribute."""

    def kernel(x, **attrs):
        assert attrs[text] == text
        assert isinstance(attrs["other"], Unprintable)
        return x + 1

    op = un.define_op(f"program {text}", {"numpy": kernel}, replace=True)
    weight = un.Variable(3.0, name=text)

    def fn(x):
        return op(x * weight, **{text: text, "other": Unprintable()})

    fn.__name__ = text
    return fn


@pytest.mark.parametrize("text", NAMES)
def test_the_text_of_a_program_does_not_depend_on_names_or_attributes(trace, text):
    plain, odd = (Program(trace(build(t), 2.0), "numpy").source for t in ("plain", text))
    assert odd == plain
    assert un.function(build(text))(2.0).item() == 7


@pytest.mark.parametrize("name", ["input", "constant", "multiply", "multiply_1", "captured"])
def test_variables_may_share_a_name_with_each_other_and_with_nodes(backend, name):
    a, b = un.Variable(2.0, name=name), un.Variable(3.0, name=name)
    assert un.function(lambda x: x * a * 10 + b)(5.0).item() == 103


def test_outputs_that_are_unused_or_repeated_reach_the_right_places():
    three = un.define_op(
        "program_three",
        {"numpy": lambda x: (x + 1, x + 2, x + 3)},
        infer=lambda x: (x, x, x),
        replace=True,
    )

    @un.function
    def pick(x):
        first, _, third = three(x * 1)
        return third, three(first)[1], third + first

    assert [y.item() for y in pick(un.asarray(0.0))] == [3, 3, 4]


def test_a_failing_kernel_is_named_with_the_users_line():
    failing = un.define_op("program_failing", {"numpy": lambda x: 1 // 0}, replace=True)

    @un.function
    def fn(x):
        y = failing(x * 2 + 1)
        return y * 3

    with pytest.raises(un.BackendError, match=r"(?s)program_failing.*y = failing\(x \* 2 \+ 1\)"):
        fn(un.asarray(1.0))


@pytest.mark.parametrize("rows", [1, 3, 100_000])
@pytest.mark.parametrize(
    "fn",
    [
        lambda x: un.tanh(x * 2 + 1) * un.ones(3),
        lambda x: -un.nn.softmax(un.mean(x * x, axis=0) + x, axis=0),
        lambda x: un.scan(lambda y, _: (y * x, y + 1), x, length=2)[1],
        lambda x: un.scan(lambda y, _: (y * x, y + 1), x, length=0)[1],
    ],
)
def test_shapes_may_hold_named_sizes(fn, rows):
    graph = un.make_graph(fn, un.TensorSpec(("n", 1), "float64"))
    x = np.linspace(0, 1, rows).reshape(rows, 1)
    (found,) = host_backend().program(graph, "numpy")(x)
    np.testing.assert_array_equal(found, fn(un.asarray(x)).numpy(), strict=True)
