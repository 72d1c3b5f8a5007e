import inspect
import re
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import example, given

import unified as un
from tests.conformance.faulty import Faulty, cube_with, scaled
from unified.conformance import Mismatch, check_gradients, strategies

X = np.random.default_rng(0).normal(size=(4, 3))
SCALES = [1e-7, 1e-3, 1, 1e3, 1e7]
QUICK = ["numpy"]


def mismatch(fn, *args, backends=QUICK, **options):
    with pytest.raises(Mismatch) as caught:
        check_gradients(fn, *args, backends=backends, **options)
    return caught.value


def test_a_model_over_trees_passes_on_every_backend_in_both_modes():
    @dataclass
    class Layer:
        w: object
        b: object

    def loss(layers, x, labels, name):
        return {name: un.nn.cross_entropy(x @ layers["out"].w + layers["out"].b, labels)}

    layers = {"out": Layer(un.Variable(X.T), 0.5)}
    report = check_gradients(loss, layers, X, np.array([0, 1, 2, 3]), "loss")
    assert report.passed
    checks = {(result.backend, result.property) for result in report.results}
    for backend in ("numpy", "graph", "jax"):
        assert {(backend, "gradient, eager"), (backend, "gradient, compiled")} <= checks
    assert np.array_equal(layers["out"].w, X.T)


def test_a_wrong_rule_is_named_with_the_line_and_both_values():
    cube = cube_with(lambda g, x: g * 3.003 * x * x)

    def loss(p):
        return un.sum(cube(p["w"]))

    error = mismatch(loss, {"w": np.array([1.0, 2.0])}, backends=["graph", "numpy"])
    assert (error.op, error.backend) == ("cube", "graph")
    assert error.source == f"{__file__}:{inspect.getsourcelines(loss)[1] + 1}"
    assert "args[0]['w'][1], it is 12.012, and finite differences give 12." in str(error)
    assert 'cube(p["w"])' in str(error)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", SCALES)
def test_a_tenth_of_a_percent_is_caught_at_any_scale(scale, dtype):
    cube = cube_with(lambda g, x: g * 3.003 * x * x)
    assert mismatch(cube, (X * scale).astype(dtype)).op == "cube"


@pytest.mark.parametrize(
    "gradient",
    [lambda g, x: 3 * x * x, lambda g, x: g * 0, lambda g, x: g * np.nan, lambda g, x: None],
    ids=["ignores its cotangent", "zero", "NaN", "none"],
)
def test_a_broken_rule_is_caught_under_a_plain_sum(gradient):
    cube = cube_with(gradient)
    assert mismatch(lambda x: un.sum(cube(x)), X).op == "cube"


@pytest.mark.parametrize(
    "around",
    [
        lambda cube, x: un.sum(un.nn.relu(x - X) + cube(x)),
        lambda cube, x: un.sum(cube(x.astype(un.float32))),
        lambda cube, x: un.function(lambda x: un.sin(cube(x * 0.5)))(x),
        lambda cube, x: un.nn.softmax(cube(x) - un.stop_gradient(x.max())),
    ],
    ids=["at a kink", "in float32", "in a compiled function", "after a harmless stop_gradient"],
)
def test_a_wrong_rule_is_found_wherever_it_is(around):
    cube = cube_with(lambda g, x: g * 3.003 * x * x)
    assert mismatch(lambda x: around(cube, x), X).op == "cube"


def test_a_rule_that_is_wrong_only_at_second_order():
    cube = cube_with(lambda g, x: g * 3 * x * un.stop_gradient(x))
    assert check_gradients(cube, X, backends=QUICK).passed
    error = mismatch(lambda x: un.sin(cube(x)), X, order=2)
    assert error.op == "cube"
    assert "order 2" in str(error)


def test_a_custom_gradient_goes_by_its_name():
    @un.custom_gradient
    def sine(x):
        return un.sin(x), lambda g: [g * un.cos(x) * 1.001]

    assert mismatch(lambda x: un.exp(sine(2 * x)), X).op == "sine"


def test_a_cut_gradient_has_no_op_at_fault_but_a_line():
    error = mismatch(lambda x: un.sum(x * x.numpy()), X)
    assert (error.op, error.source) == (None, None)
    assert "x * x.numpy()" in str(error)


def test_a_kernel_that_only_the_backward_pass_uses_is_named_with_the_forward_line():
    def loss(x):
        return un.sum(un.sin(x))

    error = mismatch(loss, X, backends=["numpy", scaled("cos")])
    assert (error.op, error.backend) == ("cos", "faulty")
    assert error.source == f"{__file__}:{inspect.getsourcelines(loss)[1] + 1}"
    assert "in the gradient of sin" in str(error)


SMOOTH = {
    "sin": un.sin,
    "log": lambda x: un.log(abs(x)),
    "reciprocal": lambda x: 1 / x,
    "softmax": un.nn.softmax,
    "cross-entropy": lambda x: un.nn.cross_entropy(x, [0, 1, 2, 0]),
    "variance": lambda x: un.mean((x - x.mean()) ** 2),
    "large offset": lambda x: un.sum(x + 1e7),
    "constant by symmetry": lambda x: un.sum(un.nn.softmax(x)),
    "absorbed": lambda x: un.sum(x + 1e17),
    "cancellation": lambda x: un.tanh((x + 1e8) - 1e8),
    "float32 inside": lambda x: un.sum(un.tanh(x.astype(un.float32))),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", SMOOTH)
def test_no_false_alarm_at_any_scale(name, dtype):
    for scale in [*SCALES, np.geomspace(1e-7, 1e7, 12).reshape(4, 3)]:
        x = (X * scale).astype(dtype)
        assert check_gradients(SMOOTH[name], x, backends=QUICK, order=2).passed


KINKED = {
    "relu": un.nn.relu,
    "max": lambda x: un.max(x[:4]),
    "clip": lambda x: un.clip(x, 0, 1),
    "masked root": lambda x: un.where(x > 0, un.sqrt(x), 0),
    "floor": lambda x: un.floor(x) * x,
    "kinks that cancel": lambda x: un.nn.relu(x) - un.nn.relu(-x),
    "cusp": lambda x: un.sqrt(abs(x)),
    "remainder": lambda x: x % 1,
    "flat": lambda x: x**3,
    "minus infinity": lambda x: un.nn.log_softmax(un.where(x > 0.5, x, -np.inf)),
}


@pytest.mark.parametrize("name", KINKED)
def test_no_false_alarm_at_kinks_and_jumps(name):
    x = np.array([0.0, 0, 1, 1, -1, 2])
    assert check_gradients(KINKED[name], x, backends=["numpy", "graph"], order=2).passed


def test_the_number_of_runs_does_not_grow_with_the_parameters():
    def runs(leaves, size):
        calls = []

        def loss(params):
            calls.append(None)
            return sum(un.sum(un.sin(p)) for p in params)

        check_gradients(
            loss, list(np.linspace(1, 2, leaves * size).reshape(leaves, -1)), backends=QUICK
        )
        return len(calls)

    assert runs(100, 2) == runs(10, 20_000) < 60


def test_a_tolerance_can_be_set():
    cube = cube_with(lambda g, x: g * 3.003 * x * x)
    assert check_gradients(cube, X, backends=QUICK, rtol=0.05).passed


def test_a_function_that_cannot_be_traced_is_checked_eagerly_and_says_so():
    with pytest.warns(UserWarning, match="eager mode only"):
        report = check_gradients(lambda x: x * x if x > 0 else x, 2.0, backends=QUICK)
    assert report.counts == {"passed": 2, "failed": 0, "known": 0, "skipped": 1}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: check_gradients(un.sum, np.arange(3)), un.GradientError, "no float input"),
        (lambda: check_gradients(un.argmax, X), un.GradientError, "no finite float"),
        (lambda: check_gradients(un.log, -1.0), un.GradientError, "no finite float"),
        (lambda: check_gradients(un.sin, X, order=0), un.GradientError, "order from 1"),
        (lambda: check_gradients(un.sin, X, backends=["jaxx"]), un.NotFoundError, "mean 'jax'"),
        (lambda: check_gradients(un.sin, X, backends=[]), un.NotFoundError, "one backend"),
        (lambda: check_gradients(un.sin, X, rtol=-1), un.DTypeError, "rtol"),
        (lambda: check_gradients(X), un.DTypeError, "expected a function"),
    ],
)
def test_a_bad_call_says_why(call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        call()


@pytest.mark.parametrize("is_passed", [False, True])
def test_variables_are_checked_wherever_they_come_from_and_left_as_they_were(is_passed):
    cube = cube_with(lambda g, x: g * 6 * x * x)
    w, calls = un.Variable(X, name="w"), un.Variable(0)

    def loss(*unused):
        calls.assign_add(1)
        return un.sum(cube(w)) * calls

    error = mismatch(loss, *[w] * is_passed)
    assert error.op == "cube"
    cube = cube_with(lambda g, x: g * 3 * x * x)
    assert check_gradients(loss, *[w] * is_passed).passed
    assert (calls.item(), w.backend) == (0, "numpy")
    assert np.array_equal(w, X)


def test_atol_is_for_one_element_however_many_there_are():
    cube = cube_with(lambda g, x: g * (3 * x * x + 0.05))
    x = np.random.default_rng(0).normal(size=(200, 200))
    assert mismatch(lambda x: un.sum(cube(x)), x, atol=1e-3).op == "cube"
    assert check_gradients(lambda x: un.sum(cube(x)), x, backends=QUICK, atol=0.1).passed


@pytest.mark.parametrize("sign", [1, -1])
def test_a_rule_that_is_right_for_one_sign_of_the_cotangent(sign):
    cube = cube_with(lambda g, x: sign * abs(g) * 3 * x * x)
    assert mismatch(cube, 0.3).op == "cube"


@pytest.mark.parametrize("scale", [1e4, 1e7])
def test_the_op_is_named_where_it_curves_much_within_a_relative_step(scale):
    @un.custom_gradient
    def sine(x):
        return un.sin(x), lambda g: [g * un.cos(x) * 1.001]

    assert mismatch(lambda x: un.sum(sine(x)), X * scale).op == "sine"


def test_a_backend_needs_no_float64():
    backend = Faulty(None, None)
    backend.dtypes = frozenset({un.bool, un.int64, un.float32})
    assert check_gradients(un.tanh, X.astype(np.float32), backends=[backend]).passed


def test_a_function_may_assert_its_domain_and_use_a_tape_of_its_own():
    def slope(v):
        with un.GradientTape() as tape:
            y = un.sum(un.log(v))
        if not un.current_backend().name.startswith("trace"):
            assert (v.numpy() > 0).all()
        return tape.gradient(y, v)

    assert check_gradients(slope, un.Variable([1, 1e-7]), backends=QUICK).passed


def matrix_exponential(x):
    values, vectors = un.linalg.eigh(x + x.T)
    return vectors * un.exp(values) @ vectors.T


@pytest.mark.parametrize(
    ("fn", "x", "order"),
    [
        (lambda p: un.nn.logsumexp(un.log(p) + X[0]), [0, 0.4, 0.6], 1),
        (lambda p: un.logaddexp(un.log1p(-p), 0.5), 1.0, 1),
        (lambda x: un.cos(un.linalg.vector_norm(x)), [0.0, 0.0], 2),
        (matrix_exponential, np.eye(2), 1),
        (lambda x: un.sum(un.linalg.eigvalsh(x + x.T) ** 2), np.eye(2), 2),
    ],
)
def test_the_derivatives_that_the_manual_calls_wrong_are_caught(fn, x, order):
    assert "finite differences give" in str(mismatch(fn, np.array(x), order=order))


@pytest.mark.parametrize(
    "fn", [un.sqrt, un.nn.relu, lambda p: p**1.5 + p, lambda p: un.special.xlogy(p, p)]
)
def test_a_right_or_an_infinite_slope_at_the_edge_of_a_domain_passes(fn):
    check_gradients(fn, np.array([0, 0.4, 1]), backends=QUICK)


def test_an_aux_is_not_differentiated():
    def model(x):
        return un.sum(x * x), {"mean": un.stop_gradient(un.mean(x))}

    assert mismatch(model, X).op == "stop_gradient"
    assert check_gradients(model, X, has_aux=True, backends=QUICK).passed
    cube = cube_with(lambda g, x: g * 2 * x * x)
    assert mismatch(lambda x: (cube(x), None), X, has_aux=True).op == "cube"
    with pytest.raises(un.GradientError, match=re.escape("must return (output, aux)")):
        check_gradients(un.sin, X, has_aux=True)


def test_the_line_that_is_blamed_is_one_that_the_result_depends_on():
    def model(x):
        variance = un.asarray(un.var(x).numpy())
        _running = 0.1 * variance
        return un.sum(x / variance)

    assert str(mismatch(model, X)).endswith("return un.sum(x / variance)")


def test_the_stop_gradient_that_is_blamed_is_the_one_that_matters():
    def model(x):
        y = un.nn.softmax(x - un.stop_gradient(un.max(x))) / un.var(x)
        state = un.stop_gradient({"mean": un.mean(x)})
        return y, state

    assert str(mismatch(model, X)).endswith('state = un.stop_gradient({"mean": un.mean(x)})')


@pytest.mark.parametrize("new", [lambda w, x: w * 0.5, lambda w, x: w + x, lambda w, x: 1.0])
def test_a_read_after_an_assignment_is_a_cut_and_no_wrong_rule(new):
    w, seen = un.Variable(X), un.Variable(X[0], trainable=False)

    def model(x):
        seen[...] = x * x
        w[...] = new(w, x)
        return w @ x

    error = mismatch(model, X[0])
    assert error.op == "assign"
    assert "an assignment to a variable cuts the gradient" in str(error)
    assert str(error).endswith("w[...] = new(w, x)")


def test_a_wrong_rule_is_found_after_an_assignment():
    cube, seen = cube_with(lambda g, x: g * x), un.Variable(X, trainable=False)

    def model(x):
        seen[...] = 2 * x
        return cube(x)

    assert mismatch(model, X).op == "cube"


def test_an_empty_float_input_has_no_slope_to_check():
    report = check_gradients(un.sin, np.zeros(0), backends=QUICK)
    assert report.counts == {"passed": 2, "failed": 0, "known": 0, "skipped": 1}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fn", [un.log, lambda x: 1 / x, lambda x: un.sum(x * x)])
@example(np.array(7.7e-186))
@example(np.array([2.3e-308]))
@example(np.full(3, 9e184))
@example(np.array(-1.0))
@example(np.array(np.nan))
@given(strategies.tensors(un.float64))
def test_it_takes_whatever_the_strategy_draws(fn, x):
    assert check_gradients(fn, x, backends=QUICK).passed
