"""What a tape keeps alive, and for how long."""

import weakref

import pytest

import unified as un

pytestmark = pytest.mark.usefixtures("no_cycle_collector")


def _alive(*references):
    return [reference() is not None for reference in references]


@pytest.mark.parametrize(
    ("op", "keeps_output"),
    [
        (un.exp, True),
        (un.sqrt, True),
        (un.nn.relu, True),
        (un.negative, False),
        (lambda x: x + x, False),
        (lambda x: x - x, False),
    ],
    ids=["exp", "sqrt", "relu", "negative", "add", "subtract"],
)
def test_a_rule_keeps_only_what_it_needs(backend, op, keeps_output):
    with un.GradientTape() as tape:
        x = un.asarray(2.0)
        tape.watch(x)
        y = op(x)
    y.numpy()
    references = weakref.ref(x.handle), weakref.ref(y.handle)
    del x, y
    assert _alive(*references) == [False, keeps_output]


def test_a_product_drops_what_only_an_unfollowed_input_needs(backend):
    with un.GradientTape() as tape:
        x, constant = un.asarray(2.0), un.asarray(3.0)
        tape.watch(x)
        (x * constant).numpy()
    references = weakref.ref(x.handle), weakref.ref(constant.handle)
    del x, constant
    assert _alive(*references) == [False, True]


@pytest.mark.parametrize("persistent", [False, True])
def test_saved_values_go_with_the_answer_or_else_with_the_tape(mode, persistent):
    x = un.asarray(0.5)
    with un.GradientTape(persistent) as tape:
        tape.watch(x)
        y = mode(un.exp)(x)
        z = mode(un.sin)(y)
    saved = weakref.ref(y.handle)
    del y
    assert _alive(saved) == [True]
    tape.gradient(z, x).numpy()
    assert _alive(saved) == [persistent]
    del tape
    assert _alive(saved) == [False]


def test_saved_values_are_freed_as_the_backward_pass_goes(mode):
    def first_backward(g):
        g.numpy()
        seen.extend(_alive(saved))
        return [g]

    x, start, seen = un.asarray(0.5), un.asarray(0.5), []
    with un.GradientTape() as tape:
        tape.watch(x)
        tape.record_operation("first", [x], [start], first_backward)
        y = mode(un.exp)(start)
        z = mode(un.sin)(y)
    saved = weakref.ref(y.handle)
    del y
    tape.gradient(z, x)
    assert seen == [False]


def test_grad_keeps_nothing(placement):
    outer, inner = placement

    @un.custom_gradient
    def exp(x):
        y = un.exp(x)
        return y, lambda g: [g * y]

    fn = outer(un.value_and_grad(inner(lambda a: exp(un.sin(a)))))
    x = un.asarray(0.5)
    references = [weakref.ref(tensor.handle) for tensor in (x, *fn(x))]
    del x
    assert _alive(*references) == [False] * 3


def test_a_chain_deeper_than_the_python_stack():
    x = y = un.asarray(1.0)
    with un.GradientTape() as tape:
        tape.watch(x)
        for _ in range(5000):
            y = y + x
    assert tape.gradient(y, x).item() == 5001
