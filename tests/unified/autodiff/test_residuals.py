"""What a compiled forward pass hands to its backward pass follows from the program alone."""

import gc
import types

import numpy as np
import pytest

import unified as un


def outputs_under_a_tape(fn):
    counts = []

    class Spy(un.WrapperContext):
        def compile(self, graph):
            counts.append(len(graph.outputs))
            return super().compile(graph)

    with Spy():
        un.vjp(un.function(fn), un.ones(3))
    return counts


def test_objects_that_stay_alive_add_no_output():
    leaked = []

    def hoarding_rule(op):
        leaked.append(op.inputs + op.outputs)
        return lambda g: [2 * g * bool(op.name)]

    doubled = un.define_op("hoarding", {"numpy": lambda x: 2 * x}, hoarding_rule, replace=True)
    passed = un.custom_gradient(lambda x: (x + 0, lambda g: [g]))

    def fn(x):
        leaked.extend([x + 1, x + 2])
        return un.sum(un.exp(passed(doubled(x + 3) + 4)))

    assert outputs_under_a_tape(fn) == [2]  # the sum, and the exponential


NOTES = {}


class Holder:
    value = None


@pytest.mark.parametrize("place", ["global", "attribute", "class", "default"])
@pytest.mark.parametrize("wrap", [un.function, un.checkpoint, lambda f: un.make_graph(f, 1.0)])
def test_a_backward_finds_what_it_closes_over(place, wrap):
    @un.custom_gradient
    def fn(x):
        NOTES["slope"] = Holder.value = slope = 3 * x
        holder = types.SimpleNamespace(slopes=[slope])
        return x * x, {
            "global": lambda g: [g * NOTES["slope"]],
            "attribute": lambda g: [g * holder.slopes[0]],
            "class": lambda g: [g * Holder.value],
            "default": lambda g, slope=slope: [g * slope],
        }[place]

    gradient = un.grad(wrap(fn))
    assert [gradient(x).item() for x in (1.0, 2.0)] == [3, 6]


def test_a_backward_that_reads_values_works_under_a_checkpoint():
    @un.custom_gradient
    def peeking(x):
        y = un.exp(x)
        return y, lambda g: [g * y.item()]

    np.testing.assert_allclose(un.grad(un.checkpoint(peeking))(1.0), np.e)


def test_a_gradient_that_uses_itself_has_any_order_through_a_compiled_call():
    @un.custom_gradient
    def grown(x):
        return un.exp(2 * x), lambda g: [2 * g * grown(x)]

    fn = un.function(grown)
    for _ in range(6):
        fn = un.grad(fn)
    assert fn(0.0) == 64


def test_the_collector_is_on_while_a_users_code_is_traced(backend):
    seen = []

    def infer(x):
        seen.append(gc.isenabled())
        return x

    op = un.define_op("collector_probe", {"numpy": np.negative}, infer=infer, replace=True)

    def fn(x):
        seen.append(gc.isenabled())
        return un.scan(lambda c, _: (op(c), seen.append(gc.isenabled())), x, length=2)[0]

    assert un.function(fn)(un.asarray(1.0)) == 1
    assert set(seen) == {True}
