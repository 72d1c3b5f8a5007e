"""The checks hold a function from `wrap_numpy` against its original, on plain arrays."""

import functools
import math
import subprocess
import sys

import numpy as np
import pytest

import unified as un
from tests.conformance.faulty import Faulty
from unified.conformance import Mismatch, _compare, check_gradients, compare_backends

X = np.random.default_rng(0).normal(size=6)
PLAIN = "values, against plain NumPy"


@pytest.fixture(params=[compare_backends, check_gradients])
def check(request):
    return functools.partial(request.param, backends=["numpy"])


def status(report):
    (result,) = [x for x in report.results if x.property == PLAIN]
    return result.status


def is_real(x):
    """Tell a real array from what stands for one, by a route that is not rewritten."""
    return eval("type(x) is np.ndarray", {"x": x, "np": np})


def two_faced(x):
    return x * (2.0 if is_real(x) else 3.0)


def diffuse(u, rate=0.1):
    history = np.zeros(3)
    inner = u[1:-1]
    for step in range(3):
        inner += rate * (u[2:] - 2 * inner + u[:-2])
        history[step] = math.sin(u[2])
    return {"history": history, "energy": float(u @ u), "steps": 3, "label": "heat"}


class Model:
    def __init__(self, other):
        self.other = other

    @un.wrap_numpy
    def scale(self, x):
        return x * (2.0 if is_real(x) else self.other)

    compiled = un.function(scale)
    __call__ = scale


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("transform", [lambda fn: fn, un.function], ids=["eager", "compiled"])
def test_a_faithful_function_passes(check, transform, dtype):
    assert status(check(transform(un.wrap_numpy(diffuse)), X.astype(dtype), 0.2)) == "passed"


@pytest.mark.parametrize("make", [np.array, un.asarray])
def test_the_arguments_are_left_as_they_were(check, make):
    u = make(X)
    assert status(check(un.wrap_numpy(diffuse), u)) == "passed"
    np.testing.assert_array_equal(np.asarray(u), X)


def test_the_original_gets_a_copy_of_an_object(check):
    def marking(x, model):
        if is_real(x):
            model.other[0] = 1
        return 2 * x

    model = Model(np.zeros(1))
    check(un.wrap_numpy(marking), X, model)
    assert model.other[0] == 0


@pytest.mark.parametrize(
    "fn",
    [
        un.wrap_numpy(two_faced),
        un.function(un.wrap_numpy(two_faced)),
        functools.partial(un.wrap_numpy(lambda k, x, *, b: k * two_faced(x) + b), 2, b=1),
        Model(3.0).scale,
        Model(3.0).compiled,
        un.function(Model(3.0).scale),
        Model(3.0),
    ],
)
def test_another_result_is_caught(check, fn):
    with pytest.raises(Mismatch, match="differs from plain NumPy: in the result, 6 of 6") as caught:
        check(fn, X)
    assert "The reference is the original function" in str(caught.value)
    assert (caught.value.backend, caught.value.op) == ("numpy", None)


@pytest.mark.parametrize("fn", [Model(2.0).scale, Model(2.0).compiled, Model(2.0)])
def test_a_faithful_method_passes(check, fn):
    assert status(check(fn, X)) == "passed"


@pytest.mark.parametrize("is_ours", [False, True])
def test_an_update_on_one_side_only_is_caught(check, is_ours):
    def update(state):
        total = state["u"].sum()
        if is_real(state["u"]) != is_ours:
            state["u"][4] = 7
        return total

    with pytest.raises(Mismatch, match=r"final value of args\[0\]\['u'\], 1 of 6 .* at \[4\]"):
        check(un.wrap_numpy(update), {"u": X})


def test_a_fault_that_every_backend_shares_is_caught(monkeypatch):
    faulty = Faulty("tanh", lambda y, x: y + 1e-9)
    monkeypatch.setattr(_compare, "reference_backend", lambda: faulty)
    assert compare_backends(un.tanh, X, backends=[faulty])
    with pytest.raises(Mismatch, match="differs from plain NumPy"):
        compare_backends(un.function(un.wrap_numpy(np.tanh)), X, backends=[faulty])


@pytest.mark.parametrize(
    ("theirs", "message"),
    [
        (lambda x: x.astype(np.float32), r"it is float64\[6\], and should be float32\[6\]"),
        (lambda x: (x, x), r"it returns \['result'.*should return \['result\[0\]'"),
        (lambda x: x[6], "should raise IndexError"),
    ],
)
def test_another_dtype_structure_or_an_error_is_caught(check, theirs, message):
    with pytest.raises(Mismatch, match=message):
        check(un.wrap_numpy(lambda x: theirs(x) if is_real(x) else x + 0), X)


@pytest.mark.parametrize("scalar", [0.5, np.float64(0.5), un.sum(un.asarray([0.5], un.float64))])
def test_a_scalar_argument_stays_a_scalar(check, scalar):
    def advance(x, dt):
        time = dt
        time += 1
        return x * dt * time

    assert status(check(un.wrap_numpy(advance), X, scalar)) == "passed"


@pytest.mark.parametrize("transform", [lambda fn: fn, un.function], ids=["eager", "compiled"])
def test_magnified_rounding_is_no_mismatch_unless_a_tolerance_is_given(transform):
    def cancel(x):
        return ((x + 1e6) - 1e6 if is_real(x) else (x + 3e6) - 3e6) * 2

    fn = transform(un.wrap_numpy(cancel))
    assert status(compare_backends(fn, X, backends=["numpy"])) == "passed"
    with pytest.raises(Mismatch, match="plain NumPy"):
        compare_backends(fn, X, backends=["numpy"], rtol=1e-14)


@pytest.mark.parametrize("transform", [lambda fn: fn, un.function], ids=["eager", "compiled"])
@pytest.mark.filterwarnings("ignore:wrap_numpy. these random numbers")
def test_a_random_function_is_refused(check, transform):
    rng = np.random.default_rng(0)
    with pytest.raises(Mismatch, match="must be deterministic"):
        check(transform(un.wrap_numpy(lambda x: x * rng.normal())), X)


def test_variables_are_left_as_they_were():
    closed_over, passed = un.Variable(X), un.Variable(X)

    def decay(x):
        closed_over[...] = closed_over * 0.5
        x[1:] += 1
        return closed_over @ x

    assert status(compare_backends(un.wrap_numpy(decay), passed, backends=["numpy"])) == "passed"
    np.testing.assert_array_equal([closed_over.numpy(), passed.numpy()], [X, X])


def test_aux_is_not_compared():
    fn = un.wrap_numpy(lambda x: (x.sum(), two_faced(x)))
    assert status(check_gradients(fn, X, has_aux=True, backends=["numpy"])) == "passed"
    with pytest.raises(Mismatch, match="plain NumPy"):
        check_gradients(un.wrap_numpy(lambda x: (two_faced(x), 0)), X, has_aux=True)


def test_an_original_that_needs_views_of_tensors_is_skipped(check):
    double = un.wrap_numpy(lambda x: 2 * x)

    def assign(x):
        y = double(x)
        y[1:][0] = 0
        return y

    def add(x):
        y = double(x)
        tail = y[1:]
        tail += 1
        return y

    for fn in (assign, add):
        with pytest.warns(UserWarning, match="not compared with plain NumPy"):
            assert status(check(un.wrap_numpy(fn), X)) == "skipped"


def test_a_transformed_function_is_not_taken_for_the_wrapped_one():
    report = compare_backends(un.grad(un.wrap_numpy(lambda x: x @ x)), X, backends=["numpy"])
    assert PLAIN not in [x.property for x in report.results]


def test_other_checks_do_not_load_wrap_numpy():
    code = (
        "import sys, unified as un\n"
        "from unified.conformance import check_gradients\n"
        "check_gradients(un.sin, 1.0, backends=['numpy'])\n"
        "assert 'unified._wrap_numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
