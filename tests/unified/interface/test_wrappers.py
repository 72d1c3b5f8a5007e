"""Users' own interceptors."""

import numpy as np
import pytest

import unified as un
from tests.unified.interface.toy_backends import Logging, Minimal, Op


def test_a_wrapper_sees_every_op_while_it_is_active(mode, backend):
    x, fn = un.asarray(0.0), mode(lambda a: un.exp(un.sin(a)))
    fn(x)
    with Logging() as logging:
        results = [fn(x), fn(x)]
        assert un.current_backend() is backend is logging.parent
    fn(x)
    assert logging.log == ["sin", "exp"] * 2
    assert [(y.backend, y.item()) for y in results] == [(backend.name, 1)] * 2


@pytest.mark.parametrize("order", ["over the tape", "under the tape", "around compiled grad"])
def test_a_wrapper_sees_backward_ops_and_changes_no_gradient(mode, order):
    x, logging, tape = un.asarray(0.5), Logging(), un.GradientTape()
    if order == "around compiled grad":
        with logging:
            gradient = mode(un.grad(un.sin))(x)
    else:
        first, second = (tape, logging) if order == "over the tape" else (logging, tape)
        with first, second:
            tape.watch(x)
            gradient = tape.gradient(mode(un.sin)(x), x)
    assert [name for name in logging.log if name in ("sin", "cos")] == ["sin", "cos"]
    assert gradient.item() == pytest.approx(np.cos(0.5), rel=1e-15)


def test_wrappers_stack(mode, backend):
    outer, inner = Logging(), Logging()
    with outer, inner:
        assert (inner.parent, outer.parent) == (outer, backend)
        mode(un.exp)(un.asarray(0.0))
    assert outer.log == inner.log == ["exp"]


def test_entering_a_wrapper_again_does_not_double_it(backend):
    x = un.asarray(0.0)
    with Logging() as logging:
        with logging, un.backend(logging):
            un.exp(x)
        un.sin(x)
    assert logging.log == ["exp", "sin"]


@pytest.mark.parametrize("other", ["numpy", "graph", "jax"])
def test_a_nested_backend_keeps_the_wrapper(mode, backend, other):
    x = un.asarray(0.0)
    with Logging() as logging:
        with un.backend(other) as context:
            assert logging.parent is context
            inside = mode(un.exp)(x)
        after = mode(un.sin)(x)
        assert logging.parent is backend
    assert logging.log == ["exp", "sin"]
    assert (inside.backend, after.backend) == (other, backend.name)


def test_an_explicit_parent_runs_the_ops(mode, backend):
    parent = Minimal()
    with Logging(parent) as logging:
        assert un.current_backend() is parent
        first = mode(un.exp)(un.asarray(0.0))
        with un.backend("graph"):
            second = mode(un.sin)(first)
            assert logging.parent is parent
    assert (first.backend, second.backend, logging.log) == ("minimal", "graph", ["exp", "sin"])
    assert un.current_backend() is backend


def test_a_wrapper_as_the_explicit_parent(mode, backend):
    lower = Logging(backend)
    upper = Logging(lower)
    with un.backend(upper):
        mode(un.exp)(un.asarray(0.0))
    upper.operation("sin").execute(upper.handle(np.zeros(())))
    assert lower.log == upper.log == ["exp", "sin"]


def test_a_tape_goes_on_under_a_wrapper_with_an_explicit_parent(mode):
    def fn(x):
        with Logging(Minimal()):
            y = mode(lambda a: a * a)(x)
        return y * x

    assert un.grad(fn)(3.0).item() == 27


def test_ops_that_a_wrapper_runs_go_below_it(mode):
    class Doubling(un.WrapperContext):
        def wrap(self, operation):
            def run(*inputs, **attrs):
                return [(2 * un.Tensor(y)).handle for y in operation.execute(*inputs, **attrs)]

            return Op(operation.name, run) if operation.name == "multiply" else operation

    def fn(x):
        with Doubling():
            return mode(lambda a: a * a)(x)

    assert [y.item() for y in un.value_and_grad(fn)(3.0)] == [18, 12]


class Remembering(un.WrapperContext):
    """Answers a question that it has met before with the same handles."""

    def __init__(self):
        super().__init__()
        self.answers = {}

    def wrap(self, operation):
        def run(*inputs, **attrs):
            key = operation.name, repr([x.numpy() for x in inputs]), repr(attrs)
            if key not in self.answers:
                self.answers[key] = operation.execute(*inputs, **attrs)
            return self.answers[key]

        return Op(operation.name, run)


class SkippingNoOps(un.WrapperContext):
    """Returns the input itself where an op changes nothing."""

    def wrap(self, operation):
        def run(*inputs, **attrs):
            outputs = operation.execute(*inputs, **attrs)
            same = len(outputs) == 1 and repr(outputs[0].numpy()) == repr(inputs[0].numpy())
            return inputs[:1] if same else outputs

        return Op(operation.name, run)


@pytest.mark.parametrize("wrapper", [Remembering, SkippingNoOps])
def test_a_wrapper_that_returns_old_handles_cannot_mislead_a_tape_over_it(mode, wrapper):
    with wrapper():
        gradients = un.grad(mode(lambda x, y: 2 * (x * x) + 5 * (y * y) + x), (0, 1))(1.0, 1.0)
    assert [g.item() for g in gradients] == [5, 10]


def test_a_wrapper_may_take_compiled_calls_whole(backend):
    class Whole(Logging):
        def compile(self, graph):
            run = self.parent.compile(graph)
            return lambda *inputs: self.log.append("call") or run(*inputs)

    fn, x = un.function(lambda a: un.exp(un.sin(a))), un.asarray(0.0)
    with Whole() as whole:
        assert [fn(x).item(), fn(x).item()] == [1, 1]
    assert whole.log == ["call", "call"]
    with un.GradientTape() as tape, Whole():
        tape.watch(x)
        y = fn(x)
    assert tape.gradient(y, x).item() == 1


def test_a_wrapper_may_override_operation(mode):
    class Swapping(un.WrapperContext):
        def operation(self, name):
            return self.parent.operation("cos" if name == "sin" else name)

    with Swapping():
        assert mode(lambda a: un.sin(a) + 1)(un.asarray(0.0)).item() == 2


def test_a_wrapper_over_a_plugin_sees_a_composition_once():
    with un.backend(Minimal()), Logging() as logging:
        assert un.nn.relu(un.asarray([-1.0, 2.0])).tolist() == [0, 2]
    assert logging.log == ["relu"]


def test_an_exception_in_a_wrapper_reaches_the_caller_and_removes_it(mode):
    class Refusing(un.WrapperContext):
        def wrap(self, operation):
            return Op(operation.name, lambda *inputs, **attrs: {}[operation.name])

    fn, x = mode(un.exp), un.asarray(0.0)
    with pytest.raises(KeyError, match="exp"), Refusing():
        fn(x)
    assert fn(x).item() == 1


def test_misuse():
    with pytest.raises(un.DTypeError, match="get_backend"):
        Logging("numpy")
    with pytest.raises(un.DTypeError, match="wrapper"):
        un.set_default_backend(Logging())
    with pytest.raises(un.DTypeError, match="GradientTape"):
        un.TapeContext(un.get_backend("numpy"))
