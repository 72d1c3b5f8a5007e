import inspect
from contextlib import suppress

import numpy as np
import pytest

import unified as un
from unified.conformance._records import RECORDS
from unified.conformance._trial import Trial


def line_of(fn, offset):
    return f"test_check_numerics.py:{inspect.getsourcelines(fn)[1] + offset}:"


def shifted_log(x):
    y = un.log(x - 1)
    return un.tanh(y).sum()


def root(x):
    return un.sqrt(x).sum()


def test_the_first_op_and_its_line_are_named(mode):
    with un.check_numerics(), pytest.raises(un.NumericsError) as error:
        mode(shifted_log)(un.asarray([3.0, 0.0, -1.0]))
    assert str(error.value).startswith(
        "log made NaN at [1] and 1 more places of float64[3], from -1.0"
    )
    assert line_of(shifted_log, 1) in str(error.value)
    assert un.isnan(mode(shifted_log)(un.zeros(1)))


@pytest.mark.parametrize(
    "gradient",
    [
        un.grad(root),
        un.grad(un.function(root)),
        un.grad(un.checkpoint(root)),
        un.vmap(un.grad(root)),
        un.grad(lambda x: un.scan(lambda total, y: (total + root(y), None), 0.0, x)[0]),
        lambda x: un.jvp(root, (x,), (x + 1,)),
    ],
)
def test_a_backward_pass_names_the_forward_line(mode, gradient):
    with un.check_numerics(), pytest.raises(un.NumericsError, match="gradient of sqrt") as error:
        mode(gradient)(un.asarray([4.0, 0.0]))
    assert "an infinity" in str(error.value)
    assert line_of(root, 1) in str(error.value)


@pytest.mark.parametrize(
    "masked",
    [
        lambda x: un.where(x > 0, un.sqrt(x), 0),
        lambda x: un.where(x > 0, x**0.5, 0),
        lambda x: un.sqrt(x * x),
        lambda x: un.sqrt(un.nn.relu(x)) + un.sqrt(un.nn.relu(x)),
    ],
)
def test_what_a_zero_masks_is_exempt(mode, masked):
    with un.check_numerics():
        assert mode(un.grad(masked))(un.asarray(0.0)) == 0
        assert un.grad(mode(masked))(un.asarray(0.0)) == 0


def test_values_from_outside_are_exempt(mode):
    def attention(x):
        return un.nn.softmax(un.where(x > 0, x, -un.inf))[0] + (x[0] * un.nan > 0)

    with un.check_numerics():
        assert mode(un.grad(attention))(un.asarray([1.0, 1.0, -1.0])).tolist() == [0.25, -0.25, 0]
        with pytest.raises(un.NumericsError, match=r"sqrt made NaN at \[1\]"):
            mode(un.sqrt)(un.asarray([un.nan, -1.0]))
        with pytest.raises(un.NumericsError, match="subtract made NaN"):
            mode(lambda x: x - x)(un.asarray(un.inf))


def test_a_block_inside_a_compiled_function_checks_its_own_ops_at_each_call(mode):
    @mode
    def partly_checked(x, y):
        with un.check_numerics():
            checked = un.log(x)
        return checked + un.log(y)

    assert un.isnan(partly_checked(un.ones(()), -un.ones(())))
    with pytest.raises(un.NumericsError, match="log made an infinity"):
        partly_checked(un.zeros(()), un.ones(()))


def test_it_looks_inside_a_branch_and_under_a_tape_from_outside(mode):
    x = un.Variable(0.0)
    with un.GradientTape() as tape, un.check_numerics():
        y = mode(lambda: un.cond(x < 0, un.log, root, x))()
        with pytest.raises(un.NumericsError, match="gradient of sqrt"):
            tape.gradient(y, x)


def test_a_custom_gradient_is_named(mode):
    @un.custom_gradient
    def steep(x):
        return x, lambda g: [g / x]

    with un.check_numerics(), pytest.raises(un.NumericsError, match="divide in the gradient of"):
        mode(un.grad(steep))(un.asarray(0.0))


def test_no_op_gives_a_false_alarm_from_its_own_insides():
    def is_finite(arrays):
        return all(np.isfinite(x).all() for x in arrays)

    backend, alarms = un.get_backend("numpy"), {}
    for name, record in RECORDS.items():
        trial = Trial(record, backend, 0, 0)
        for example in trial.planned:
            if {x.dtype for x in example.arrays} - {un.float64, un.int64, un.bool}:
                continue
            tame = example.with_arrays(
                np.asarray(np.clip(np.nan_to_num(x), -3, 3)) if x.dtype == un.float64 else x
                for x in example.arrays
            )
            problem = trial.problem(tame)
            if max([x.size for x in tame.arrays], default=0) > 1000:
                continue
            with suppress(un.DomainError, un.BoundsError):
                if not is_finite(problem.run(backend).values()):
                    continue
                checked = [problem]
                if record.smooth and problem.floats:
                    weights = {"result": np.ones_like(problem.run(backend)["result"])}
                    checked.append(problem.gradient(weights))
                for each in checked:
                    if is_finite(each.run(backend).values()):
                        try:
                            with un.check_numerics():
                                each.run(backend)
                        except un.NumericsError as error:
                            alarms[name] = f"{str(error).partition(chr(10))[0]} {tame!r:.150}"
    assert alarms == {}
