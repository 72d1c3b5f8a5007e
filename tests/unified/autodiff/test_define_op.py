"""Ops that users define from kernels."""

import jax
import numpy as np
import pytest

import unified as un

X = np.array([1.0, 2.0])


def _cube_rule(op):
    (x,) = op.inputs
    return lambda g: [3 * g * x * x]


def test_a_numpy_kernel_serves_every_backend(mode, backend, op_name, assert_close):
    def kernel(x):
        assert type(x) is np.ndarray
        return x**3

    x = X + 2.0**-30  # lost in float32
    y = mode(un.define_op(op_name, {"numpy": kernel}))(x)
    assert (y.backend, y.dtype) == (backend.name, un.float64)
    assert_close(y, x**3)


def test_the_jax_kernel_runs_on_jax_alone(mode, backend, op_name, assert_close):
    def on_jax(x):
        assert isinstance(x, jax.Array)
        return x + 2.0**-30

    op = un.define_op(op_name, {"numpy": np.negative, "jax": on_jax})
    assert_close(mode(op)(X), X + 2.0**-30 if backend.name == "jax" else -X)


@pytest.mark.parametrize("name", ["numpy", "graph"])
@pytest.mark.parametrize("wrap", [lambda fn: fn, un.function], ids=["eager", "compiled"])
def test_a_jax_kernel_does_not_serve_other_backends(name, wrap, op_name):
    op = un.define_op(op_name, {"jax": jax.numpy.negative})
    with un.backend(name), pytest.raises(un.UnsupportedOpError, match=op_name):
        wrap(op)(X)


def test_its_gradient_to_any_order(placement, op_name, assert_close):
    outer, inner = placement
    cube = inner(un.define_op(op_name, {"numpy": lambda x: x**3}, _cube_rule))
    first = un.grad(cube)
    assert_close(outer(lambda x: [first(x), un.grad(un.grad(first))(x)])(2.0), [12, 6])


def test_a_rule_may_use_the_op_itself(placement, op_name, assert_close):
    outer, inner = placement

    def rule(op):
        (x,), n = op.inputs, op.attrs["n"]
        return lambda g: [g * n * power(x, n=n - 1)]

    power = un.define_op(op_name, {"numpy": lambda x, n: x**n}, rule)
    assert_close(outer(un.grad(un.grad(inner(lambda x: power(x, n=4)))))(2.0), 48)


def test_without_a_rule_it_is_named_until_one_is_registered(placement, op_name, assert_close):
    outer, inner = placement
    gradient = outer(un.grad(inner(un.define_op(op_name, {"numpy": lambda x: x**3}))))
    with pytest.raises(un.MissingGradientError, match=op_name):
        gradient(2.0)
    un.register_gradient(op_name)(_cube_rule)
    assert_close(gradient(2.0), 12)


def test_several_outputs(placement, op_name, assert_close):
    outer, inner = placement

    def infer(x):
        return x, un.TensorSpec((), un.int64), un.TensorSpec((), x.dtype)

    def rule(op):
        return lambda doubled, position, total: [2 * doubled + total]

    def kernel(x):
        return 2 * x, x.argmax(), x.sum()

    op = inner(un.define_op(op_name, {"numpy": kernel}, rule, infer))
    outputs = outer(op)(X)
    assert [y.dtype for y in outputs] == [un.float64, un.int64, un.float64]
    assert_close(outputs, [[2, 4], 1, 3])
    assert_close(outer(un.grad(lambda x: 5 * op(x)[2]))(X), [5, 5])


def test_a_tuple_of_one_output(mode, op_name, assert_close):
    op = un.define_op(op_name, {"numpy": lambda x: (-x,)}, infer=lambda x: (x,))
    result = mode(op)(X)
    assert isinstance(result, tuple)
    assert_close(result, [-X])


def test_an_op_without_inputs(mode, op_name, assert_close):
    def infer(n):
        return un.TensorSpec((n,), un.float64)

    op = un.define_op(op_name, {"numpy": lambda n: np.hanning(n)}, infer=infer)
    assert_close(mode(lambda: op(n=3))(), [0, 1, 0])


@pytest.mark.parametrize("kernels", [["numpy"], ["numpy", "jax"]], ids=["host", "own"])
def test_attributes_that_compare_equal_are_told_apart(mode, kernels, op_name, assert_close):
    settings = [1, 1.0, True, 0.0, -0.0, (1,), [1], (1.0,), np.float64(1), np.ones(1), np.zeros(1)]
    codes = [repr(setting) for setting in settings]

    def kernel(x, setting):
        return x + codes.index(repr(setting))

    op = un.define_op(op_name, dict.fromkeys(kernels, kernel))
    results = mode(lambda x: [op(x, setting=setting) for setting in settings])(un.asarray(0.0))
    assert_close(results, range(len(settings)))


def test_functions_as_attributes(mode, op_name, assert_close):
    def kernel(x, fn):
        return fn(x)

    op = un.define_op(op_name, {"numpy": kernel, "jax": kernel})
    results = mode(lambda x: [op(x, fn=lambda a, n=n: a * n) for n in (2, 3)])(un.asarray(1.0))
    assert_close(results, [2, 3])


def test_an_attribute_may_have_any_name(placement, op_name, assert_close):
    outer, inner = placement
    ones = dict.fromkeys(["name", "op", "self", "out", "count", "inputs", "lambda"], 1)

    def rule(op):
        return lambda g: [g * sum(op.attrs.values())]

    op = un.define_op(op_name, {"numpy": lambda x, /, **attrs: x * sum(attrs.values())}, rule)
    assert_close(outer(un.value_and_grad(inner(lambda x: op(x, **ones))))(2.0), [14, 7])


def test_writing_to_an_attribute_afterwards_changes_nothing(backend, op_name, assert_close):
    def rule(op):
        return lambda g: [g * op.attrs["factor"]]

    op = un.define_op(op_name, {"numpy": lambda x, factor: x * factor}, rule)
    factor = X.copy()
    y, pullback = un.vjp(lambda x: op(x, factor=factor), np.ones(2))
    factor[:] = 0
    assert_close([y, *pullback(np.ones(2))], [X, X])


def test_a_tensor_cannot_be_an_attribute(mode, op_name):
    op = un.define_op(op_name, {"numpy": lambda x, factor: x * factor})
    with pytest.raises(un.DTypeError, match="position"):
        mode(lambda x: op(x, factor=x))(un.asarray(X))


def test_a_kernel_cannot_corrupt_its_input(mode, op_name, assert_close):
    op = un.define_op(op_name, {"numpy": lambda x: np.negative(x, out=x)})
    x = un.asarray(X)
    with pytest.raises(un.BackendError, match="read-only"):
        mode(op)(x).numpy()
    assert_close(x, X)


def test_a_kernel_may_reuse_its_output_buffer(mode, op_name, assert_close):
    buffer = np.empty(2)
    op = mode(un.define_op(op_name, {"numpy": lambda x: np.negative(x, out=buffer)}))
    first = op(X)
    first.numpy()
    assert_close([op(2 * X), first], [-2 * X, -X])


@pytest.mark.parametrize("kernels", [["numpy"], ["numpy", "jax"]], ids=["host", "own"])
def test_a_kernel_that_returns_its_input_makes_a_new_value(gradient_of, kernels, op_name):
    op = un.define_op(op_name, dict.fromkeys(kernels, lambda x: x), lambda op: lambda g: [7 * g])
    assert gradient_of(lambda x: op(x) + x, 1.0)[0].item() == 8


@pytest.mark.parametrize("kernels", [["numpy"], ["numpy", "jax"]], ids=["host", "own"])
def test_a_kernel_that_raises(mode, kernels, op_name):
    error = KeyError("my own fault")

    def kernel(x):
        raise error

    op = un.define_op(op_name, dict.fromkeys(kernels, kernel))
    with pytest.raises(un.BackendError, match=f"{op_name}.*my own fault") as caught:
        mode(op)(X).numpy()
    assert caught.value.__cause__ is error


def test_a_failed_call_updates_nothing_and_the_next_one_works(mode, op_name, assert_close):
    op = un.define_op(op_name, {"numpy": lambda x: np.asarray_chkfinite(x)})
    v = un.Variable(1.0)
    step = mode(lambda x: v.assign_add(op(x)))
    with pytest.raises(un.BackendError, match=op_name):
        step(np.nan).numpy()
    step(2.0)
    assert_close(v, 3)


@pytest.mark.parametrize("kernels", [["numpy"], ["numpy", "jax"]], ids=["host", "own"])
@pytest.mark.parametrize(
    "kernel",
    [lambda x: x[:1], lambda x: x.astype("float32"), lambda x: (x, x), lambda x: None],
    ids=["shape", "dtype", "count", "nothing"],
)
def test_a_kernel_that_disagrees_with_infer(mode, kernels, kernel, op_name):
    op = un.define_op(op_name, dict.fromkeys(kernels, kernel))
    with pytest.raises(un.BackendError, match=op_name):
        mode(op)(X).numpy()


def test_a_name_that_is_taken(op_name, assert_close):
    op = un.define_op(op_name, {"numpy": lambda x: x**3}, _cube_rule)
    with pytest.raises(un.AlreadyExistsError, match="replace=True"):
        un.define_op(op_name, {"numpy": np.negative})
    with pytest.raises(un.AlreadyExistsError, match="built-in"):
        un.define_op("sin", {"numpy": np.negative}, replace=True)
    assert_close(un.value_and_grad(op)(2.0), [8, 12])


@pytest.mark.parametrize("kernels", [["numpy"], ["numpy", "jax"]], ids=["host", "own"])
def test_replace_reaches_code_that_has_run(placement, kernels, op_name, assert_close):
    outer, inner = placement

    def define(factor):
        def rule(op):
            return lambda g: [factor * g]

        return un.define_op(op_name, dict.fromkeys(kernels, lambda x: factor * x), rule, None, True)

    op = inner(define(2))
    both = outer(un.value_and_grad(op))
    assert_close([op(1.0), *both(1.0)], [2, 2, 2])
    define(5)
    assert_close([op(1.0), *both(1.0)], [5, 5, 5])


def test_replace_may_change_the_shape_and_drop_the_rule(mode, op_name, assert_close):
    op = mode(un.define_op(op_name, {"numpy": lambda x: x**3}, _cube_rule))
    assert_close(op(X), [1, 8])
    un.define_op(op_name, {"numpy": np.sum}, None, lambda x: un.TensorSpec((), x.dtype), True)
    assert_close(op(X), 3)
    with pytest.raises(un.MissingGradientError):
        un.grad(op)(X)


def test_replace_does_not_change_an_earlier_result(backend, op_name, assert_close):
    earlier = un.define_op(op_name, {"numpy": np.negative})(X)
    un.define_op(op_name, {"numpy": np.exp}, replace=True)
    assert_close(earlier, -X)


@pytest.mark.parametrize(
    "arguments",
    [({},), (np.sin,), ({"numpy": 3},), ({"numpy": np.sin}, 3), ({"numpy": np.sin}, None, 3)],
)
def test_an_invalid_definition_leaves_the_name_free(arguments, op_name):
    with pytest.raises(un.DTypeError, match="define_op"):
        un.define_op(op_name, *arguments)
    assert un.define_op(op_name, {"numpy": np.negative})(1.0).item() == -1
