"""The backend computes in 64 bits, and neither changes nor depends on JAX's settings."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import unified as un
from unified.backends.jax.context import JaxContext


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_float64_and_int64_are_real(mode):
    x, n = un.asarray([1.0]), un.asarray([2**60])
    y, m = mode(lambda x, n: (x + 2.0**-50, n + 1))(x, n)
    assert isinstance(y.handle.native, jax.Array)
    assert (y.tolist(), m.tolist()) == ([1 + 2.0**-50], [2**60 + 1])


def test_a_large_constant_keeps_64_bits(mode):
    table = 1 + np.arange(5000) * 2.0**-50
    np.testing.assert_array_equal(
        mode(lambda x: x * table)(un.ones(())).numpy(), table, strict=True
    )


def test_the_users_own_jax_code_keeps_32_bits(mode):
    def own(x):
        assert jnp.asarray(np.ones(1)).dtype == np.float32
        return x + 1

    assert mode(own)(un.ones(())).dtype == np.float64
    assert jnp.asarray(np.ones(1)).dtype == np.float32


@pytest.mark.parametrize("weak", [False, True])
def test_a_jax_array_is_taken_in_its_own_dtype(mode, weak):
    array = jnp.asarray(1.5) if weak else jnp.asarray(1.5, np.float32)
    result = mode(lambda x: un.multiply(x, 2))(array)
    assert (result.item(), result.dtype) == (3, np.float32)


@pytest.mark.parametrize(
    "setting",
    [
        lambda: jax.enable_x64(True),
        lambda: jax.disable_jit(),
        lambda: jax.numpy_rank_promotion("raise"),
        lambda: jax.numpy_dtype_promotion("strict"),
    ],
    ids=["x64", "no jit", "no rank promotion", "strict dtypes"],
)
def test_the_users_settings_change_no_result(backend, setting):
    def formula(x, i):
        return (x + x[0])[i].sum(1) / 2

    x, i = np.arange(6.0).reshape(2, 3), np.array([1, -2], np.int32)
    with setting():
        result = un.function(formula)(x, i)
    np.testing.assert_array_equal(result.numpy(), formula(x, i), strict=True)


@pytest.mark.parametrize(
    "transform",
    [jax.jit, lambda f: jax.grad(jax.checkpoint(f)), lambda f: jax.vmap(f, axis_name="i")],
    ids=["jit", "grad", "named vmap"],
)
def test_a_first_use_under_a_transform_leaves_no_tracer_in_a_cache(transform):
    with un.backend("numpy"):
        foreign = un.asarray([1.0, 2.0], un.float32)
    table = np.arange(2000.0)
    scaled = un.function(lambda x, rate: un.sum(table * rate) + x)

    def use():
        return [(foreign * 0.25).tolist(), *[scaled(foreign, r).tolist() for r in (1.0, 2.0)]]

    inside = []
    with un.backend(JaxContext()):  # whose caches are empty
        transform(lambda x: inside.append(use()) or x.sum())(jnp.ones(2))
        assert inside == [use()] == [[[0.25, 0.5], [1999001, 1999002], [3998001, 3998002]]]


def test_no_global_setting_changes():
    run_python("""
import os, jax
jax.devices()
before = dict(jax.config.values), dict(os.environ)
import unified as un
with un.backend("jax"):
    assert un.function(un.grad(un.square))(0.1).item() == 0.2
    assert (dict(jax.config.values), dict(os.environ)) == before
""")


def test_work_on_the_other_backends_never_imports_jax():
    run_python("""
import sys
import unified as un
assert "jax" in un.list_backends()
for name in ("numpy", "graph"):
    with un.backend(name):
        assert un.function(un.grad(un.square))(3.0).item() == 6
assert not {"jax", "jaxlib", "scipy", "hypothesis", "rich"} & set(sys.modules)
""")


@pytest.mark.parametrize("is_checked", [False, True])
def test_a_repeated_call_runs_where_jit_has_since_been_disabled(backend, is_checked):
    fn = un.function(lambda x, i: (x + x)[i] if is_checked else x + x)
    x, i = un.asarray([1.0, 2.0]), un.asarray([0, 1])
    assert [fn(x, i).tolist() for _ in range(3)] == [[2, 4]] * 3
    with jax.disable_jit():
        assert fn(x, i).tolist() == [2, 4]
