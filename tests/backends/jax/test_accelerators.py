"""What a GPU or a TPU would be given, as far as lowering for one can show."""

import re

import jax
import numpy as np
import pytest

import unified as un
from unified.backends.jax import compiling, devices, executable


@pytest.fixture
def lower(backend, monkeypatch):
    """Give a function that returns the StableHLO of a compiled call, for another platform."""

    class Lowered(Exception):
        pass

    def text(platform, fn, *args):
        def stop(emit, inputs, *_):
            specs = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in inputs]
            with jax.enable_x64(True):
                traced = jax.jit(emit).trace(*specs)
                raise Lowered(traced.lower(lowering_platforms=(platform,)).as_text())

        with monkeypatch.context() as patch:
            patch.setattr(executable, "compile_function", stop)
            with pytest.raises(Lowered) as caught:
                un.function(fn)(*args)
        return str(caught.value)

    return text


def products(text):
    """Return the dtypes of the operands and the result of each product."""
    lines = re.findall(r"stablehlo\.(?:dot_general|convolution).* : (.*)", text)
    return [re.findall(r"x(b?f\d+)>", line) for line in lines]


@pytest.mark.parametrize(
    ("platform", "dtype", "name"), [("cuda", "float16", "f16"), ("tpu", "bfloat16", "bf16")]
)
def test_halves_are_multiplied_as_they_are_and_added_in_float32(lower, platform, dtype, name):
    def layers(x, kernel, matrix):
        return un.nn.conv(x, kernel, padding=1, groups=2) @ matrix

    arrays = [np.ones(shape, dtype) for shape in [(2, 4, 5), (6, 2, 3), (5, 7)]]
    assert products(lower(platform, layers, *arrays)) == [[name, name, "f32"]] * 2


def test_a_convolution_that_is_not_all_halves_stays_wide(lower):
    def mixed(x, kernel):
        wide = x.astype("float32")
        padded = un.pad(wide, {2: (1, 1)}, constant_values=0.1)
        return un.nn.conv(wide, kernel), un.nn.conv(padded, wide), un.nn.conv(wide / 3, wide)

    x, kernel = np.ones((1, 1, 5), "float16"), np.ones((1, 1, 3), "float32")
    assert products(lower("cuda", mixed, x, kernel)) == [["f32"] * 3] * 3


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_long_product_of_halves_loses_no_term(mode, dtype):
    assert mode(un.matmul)(un.ones((2, 4096), dtype), un.ones(4096, dtype)).tolist() == [4096] * 2


@pytest.mark.parametrize(
    ("fn", "shapes"),
    [
        (un.linalg.cholesky, [(99, 4, 4)]),
        (lambda x, kernel: un.nn.conv(x, kernel, groups=2), [(1, 32, 5), (32, 16, 3)]),
    ],
    ids=["stack", "groups"],
)
def test_only_a_cpu_takes_the_parts_one_by_one(lower, fn, shapes):
    texts = [lower(platform, fn, *map(np.ones, shapes)) for platform in ("cpu", "cuda")]
    assert ["stablehlo.while" in text for text in texts] == [True, False]


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_eig_runs_on_the_host_of_a_tpu(backend, monkeypatch, dtype):
    def as_on_a_tpu(*args, default, tpu=None, **others):
        return (tpu or default)(*args)

    monkeypatch.setattr(jax.lax, "platform_dependent", as_on_a_tpu)
    monkeypatch.delattr(jax.lax.linalg, "eig")
    stack = np.array([[[0, -2], [2, 0]], [[np.nan, 0], [0, 1]]], dtype)
    values, vectors = (x.numpy() for x in un.function(un.linalg.eig)(stack))
    np.testing.assert_allclose(sorted(values[0], key=np.imag), [-2j, 2j], atol=1e-6)
    np.testing.assert_allclose(stack[0] @ vectors[0], vectors[0] * values[0], atol=1e-6)
    assert np.isnan(values[1]).all()


def test_options_follow_the_device_and_not_jaxs_default_backend(backend, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    small = [un.TensorSpec((2,), "float32")]
    assert compiling.eager_options(small, None)["xla_backend_optimization_level"] == 0
    assert compiling.eager_options(small, un.Device("gpu", 0)) == compiling.THOROUGH
    assert devices.is_cpu(un.Device("cpu", 0))
