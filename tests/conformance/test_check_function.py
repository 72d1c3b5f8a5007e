import re

import numpy as np
import pytest
import scipy.special

import unified as un
from tests.conformance.faulty import Faulty, cube_with, scaled
from unified.conformance import Mismatch, check_function

UNARY, BINARY, MATVEC = "()->()", "(),()->()", "(m,k),(k)->(m)"
QUICK = {"backends": ["numpy"], "dtypes": ["float64"], "examples": 2}


def check(fn, signature, **options):
    return check_function(fn, signature, **QUICK | options)


def mismatch(fn, signature, **options):
    """Return the error, having made sure that its example fails too."""
    with pytest.raises(Mismatch) as caught:
        check(fn, signature, **options)
    example = caught.value.example
    assert str(caught.value).endswith(example)
    with pytest.raises(type(caught.value.__cause__ or AssertionError())):
        exec(example, {"fn": fn})
    return caught.value


def inputs_of(error):
    found = re.findall(r"x\d = un.asarray\((.*)\)$", error.example, re.M)
    return [eval(source, {"np": np}) for source in found]


def matvec(a, x):
    return (a @ x[..., None])[..., 0]


def test_it_runs_on_every_backend_and_in_both_dtypes_by_default():
    report = check_function(un.sin, UNARY, reference=np.sin)
    passed = {(x.backend, x.property) for x in report.results if x.status == "passed"}
    assert passed >= {
        (backend, f"{what}, {dtype}, {mode}")
        for backend in ("numpy", "graph", "jax")
        for what in ("value", "gradient")
        for dtype in ("float32", "float64")
        for mode in ("eager", "compiled")
    }


def test_a_wrong_rule_is_named_and_shrunk_to_one_number():
    error = mismatch(cube_with(lambda g, x: g * un.where(x < -2.5, 2, 3) * x * x), UNARY)
    (x,) = inputs_of(error)
    assert (error.op, error.backend, x.shape) == ("cube", "numpy", ())
    assert x == round(x.item()) < -2.5
    assert f"it is {2 * x * x:g}, and finite differences give {3 * x * x:g}." in str(error)
    exec(error.example, {"fn": lambda x: x**3})


@pytest.mark.parametrize(
    "gradient",
    [
        lambda g, x: g * 3.0000003 * x * x,
        lambda g, x: g * 3 * x.astype("float32").astype("float64") ** 2,
        lambda g, x: g * un.where(x == 0, 1, 3 * x * x),
        lambda g, x: g * un.where(x > 300, np.nan, 3 * x * x),
        lambda g, x: un.clip(g, -1, 1) * 3 * x * x,
        lambda g, x: g * 3 * x * x / (1 + (x.ndim > 2)),
        lambda g, x: g * 3 * x * x / (1 + (x.size > 4096)),
    ],
    ids=["1e-7", "float32", "at 0", "tail", "large cotangent", "many axes", "many elements"],
)
def test_a_fault_of_a_rule_is_found(gradient):
    assert mismatch(cube_with(gradient), UNARY).op == "cube"


def test_a_fault_in_one_dtype_is_found():
    cube = cube_with(lambda g, x: g * (3.003 if x.dtype == un.float32 else 3) * x * x)
    assert "in float32" in str(mismatch(cube, UNARY, dtypes=["float32", "float64"]))


def test_a_fault_of_the_second_order_needs_that_order():
    cube = cube_with(lambda g, x: g * 3 * x * un.stop_gradient(x))
    assert check(cube, UNARY).passed
    error = mismatch(cube, UNARY, order=2)
    assert "order 2" in str(error)
    exec(error.example, {"fn": lambda x: x**3})


def test_a_missing_conjugate_is_found():
    assert check(cube_with(lambda g, x: g * 3 * un.conj(x * x)), UNARY, dtypes="complex128").passed
    assert mismatch(cube_with(lambda g, x: g * 3 * x * x), UNARY, dtypes="complex128").op == "cube"


def test_wrong_unbroadcasting_keeps_the_axis_that_shows_it():
    @un.custom_gradient
    def scale(x, y):
        def backward(g):
            x_slope, y_slope = un.extend.unbroadcast(g * y, x.shape), g * x
            return [x_slope, un.extend.unbroadcast(y_slope, y.shape) * y.size / max(g.size, 1)]

        return x * y, backward

    error = mismatch(scale, BINARY)
    assert [x.size for x in inputs_of(error)] == [2, 1]
    assert "leading axes" in str(error)


def test_a_value_in_a_tail_is_held_against_the_reference():
    def softplus(x):
        return un.log1p(un.exp(x))

    error = mismatch(softplus, UNARY, reference=lambda x: np.logaddexp(x, 0))
    assert "the result is inf" in str(error)
    assert check(softplus, UNARY, reference=lambda x: np.logaddexp(x, 0), domain=(-700, 700)).passed


@pytest.mark.parametrize(
    ("fn", "signature", "reference", "message"),
    [
        (lambda x: x - un.mean(x), "(n)->(n)", None, "the same inputs, alone"),
        (lambda a, x: a @ x, MATVEC, None, "leading axes"),
        (lambda x: un.sum(x, axis=-1), "(n)->(n)", None, "the signature gives it"),
        (lambda x: x[..., :2], "(n)->(3)", None, "the signature gives it"),
        (un.sin, "()->(),()", None, "1 result(s), and the signature 2"),
        (lambda x: x.astype("float32"), UNARY, np.positive, "the reference's is float64"),
        (lambda x: un.argmax(x, axis=-1), "(n)->()", np.argmin, "the reference gives"),
        (lambda x: x[..., 1:], "(n)->(m)", lambda x: x, "the reference gives [("),
        (lambda x: x.sum(axis=-1) + 0 * x.max(axis=-1), "(n)->()", np.sum, "it raised"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_fault_of_the_values_is_found(fn, signature, reference, message):
    assert message in str(mismatch(fn, signature, reference=reference))


@pytest.mark.parametrize(
    "ignored", [lambda x: min(x.strides) < 0, lambda x: 0 < x.strides[0] < x.strides[-1]]
)
def test_a_kernel_that_ignores_strides_is_found(ignored):
    def kernel(x):
        return x + 1 if x.ndim > 1 and x.size and ignored(x) else x.copy()

    same = un.define_op("same", {"numpy": kernel}, lambda op: lambda g: [g], replace=True)
    assert "no views" in str(mismatch(same, UNARY))


def test_a_kernel_of_another_backend_is_named():
    with pytest.raises(Mismatch) as caught:
        check(un.sin, UNARY, backends=["numpy", scaled("cos")])
    assert (caught.value.op, caught.value.backend) == ("cos", "faulty")


def median(x):
    return un.sort(x)[..., x.shape[-1] // 2]


@pytest.mark.parametrize(
    ("fn", "signature", "reference"),
    [
        (un.tan, UNARY, np.tan),
        (un.acosh, UNARY, np.arccosh),
        (un.floor, UNARY, np.floor),
        (lambda x: un.sqrt(abs(x)), UNARY, None),
        (lambda x: un.nn.relu(x) - un.nn.relu(-x), UNARY, np.positive),
        (lambda x: un.tanh(x.astype("float32")).astype(x.dtype), UNARY, None),
        (lambda x: (x + 1e8) - 1e8, UNARY, None),
        (un.pow, BINARY, np.power),
        (median, "(n)->()", None),
        (un.nn.softmax, " ( n ) -> ( n ) ", scipy.special.softmax),
        (un.linalg.slogdet, "(n,n)->(),()", np.linalg.slogdet),
        (un.linalg.cross, "(3),(3)->(3)", np.cross),
        (un.matmul, "(m?,k),(k,n?)->(m?,n?)", np.matmul),
    ],
    ids=lambda x: x if isinstance(x, str) else getattr(x, "__name__", ""),
)
def test_no_false_alarm_at_poles_kinks_ties_or_singular_matrices(fn, signature, reference):
    assert check(fn, signature, reference=reference).counts["skipped"] == 0


def test_no_false_alarm_in_narrow_dtypes_at_second_order():
    report = check(un.tanh, UNARY, dtypes=["bfloat16", "int32"], order=2)
    assert report.counts["skipped"] == 0


def test_each_input_stays_in_its_domain_and_the_seed_decides_it():
    def seen_with(seed):
        seen = []

        def kernel(x, y):
            seen.append((x.min(initial=15), x.max(initial=15), y.max(initial=-2)))
            return np.asarray(x + y)

        def infer(x, y):
            return un.TensorSpec(np.broadcast_shapes(x.shape, y.shape), x.dtype)

        def rule(op):
            return lambda g: [un.extend.unbroadcast(g, x.shape) for x in op.inputs]

        plus = un.define_op("plus", {"numpy": kernel}, rule, infer, replace=True)
        check(plus, BINARY, domain=[(10, 20), (-np.inf, -1)], seed=seed)
        return np.array(seen)

    seen = seen_with(0)
    assert 10 < seen[:, 0].min() < 10.1
    assert 19.9 < seen[:, 1].max() < 20
    assert -1.1 < seen[:, 2].max() < -1
    assert np.array_equal(seen_with(0), seen)
    assert not np.array_equal(seen_with(1)[:5], seen[:5])


def test_a_function_may_raise_outside_its_domain_and_is_still_checked():
    def checked_log(slope):
        def kernel(x):
            if (x <= 0).any():
                raise ValueError("not positive")
            return np.log(x)

        def rule(op):
            return lambda g: [slope * g / op.inputs[0]]

        return un.define_op("checked_log", {"numpy": kernel}, rule, replace=True)

    assert check(checked_log(1), UNARY, reference=np.log).passed
    assert mismatch(checked_log(1.001), UNARY).op == "checked_log"


def test_what_cannot_be_checked_is_said_and_counted_as_skipped():
    erf = un.define_op("bare_erf", {"numpy": scipy.special.erf}, replace=True)
    with pytest.warns(UserWarning, match="only the values"):
        report = check(erf, UNARY)
    assert {x.status for x in report.results if "gradient" in x.property} == {"skipped"}
    with pytest.warns(UserWarning, match="eager mode only"):
        report = check(lambda x: 2 * x if un.all(x == x) else x, UNARY)
    assert {x.status for x in report.results if "compiled" in x.property} == {"skipped"}


def test_a_backend_needs_no_float64():
    backend = Faulty(None, None)
    backend.dtypes = frozenset({un.bool, un.int64, un.float32})
    report = check(un.tanh, UNARY, backends=[backend], dtypes=["float32", "float64"])
    assert {x.status for x in report.results if "float32" in x.property} == {"passed"}
    with pytest.raises(un.DTypeError, match="no backend has"):
        check(un.tanh, UNARY, backends=[backend])


@pytest.mark.parametrize(
    "signature", ["(n)", "n->n", "->()", "(n,)->()", "(0)->()", "(a b)->()", 1]
)
def test_a_signature_that_numpy_refuses_is_refused(signature):
    with pytest.raises(un.ArgumentError, match="expected a signature"):
        check(un.sin, signature)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"fn": 3}, un.ArgumentError, "a function as fn"),
        ({"fn": matvec}, un.ArgumentError, "1 input(s), which fn does not take"),
        ({"reference": "sin"}, un.ArgumentError, "a function as reference"),
        ({"domain": (1, 0)}, un.DomainError, "low < high"),
        ({"domain": [(0, 1), (0, 1)]}, un.ArgumentError, "each of the 1 input(s)"),
        ({"domain": (1, 1 + 1e-9), "dtypes": "float32"}, un.DomainError, "too few values"),
        ({"dtypes": []}, un.DTypeError, "one or more dtypes"),
        ({"dtypes": ["flaot32"]}, un.DTypeError, "flaot32"),
        ({"order": 0}, un.GradientError, "order from 1"),
        ({"examples": -1}, un.ArgumentError, "as examples"),
        ({"seed": 0.5}, un.ArgumentError, "as seed"),
        ({"backends": "jaxx"}, un.NotFoundError, "mean 'jax'"),
        ({"fn": un.log, "domain": (-2, -1)}, un.DomainError, "no finite result"),
        ({"reference": lambda x: x.nothing}, un.DomainError, "its reference raises"),
    ],
)
def test_a_bad_call_says_why(options, error, message):
    with pytest.raises(error, match=re.escape(message)):
        check(**{"fn": un.sin, "signature": UNARY} | options)
