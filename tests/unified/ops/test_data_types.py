"""Questions about dtypes and the namespace, and the dtypes that NumPy itself treats poorly."""

import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import torch

import unified as un

NUMPYS = [dtype for dtype in un.Context.dtypes if dtype != un.bfloat16]


def test_promotion_and_casting_are_numpys():
    for a, b in product(NUMPYS, repeat=2):
        assert (un.result_type(a, b), un.can_cast(a, b)) == (
            np.result_type(a, b),
            np.can_cast(a, b),
        )
    for dtype, scalar in product(NUMPYS, [True, 1, 1.0, 1j]):
        assert un.result_type(dtype, scalar) == np.result_type(dtype, scalar)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (2.5, "bfloat16"),
        (2**70, "bfloat16"),
        (1j, "complex64"),
        (np.int8(2), "bfloat16"),
        (np.int32(2), "float64"),
        (np.float16(2), "float32"),
        (np.float32(2), "float32"),
    ],
)
def test_bfloat16_promotes_as_float16_does(mode, other, expected):
    assert mode(lambda x: x * other)(un.ones(2, "bfloat16")).dtype == expected


def test_bfloat16_accumulates_in_float32(mode):
    def totals(x):
        return un.sum(x), un.mean(x) * 1000, x @ x, un.cumulative_sum(x)[-1], un.einsum("i->", x)

    found = mode(totals)(un.ones(1000, un.bfloat16))
    assert [(x.dtype, x.item()) for x in found] == [(un.bfloat16, 1000)] * 5


def test_the_limits_are_python_numbers():
    for name in ("bfloat16", "float16", "float32", "float64", "complex64"):
        ours, theirs = un.finfo(getattr(un, name)), torch.finfo(getattr(torch, name))
        assert (ours.eps, ours.max, ours.min) == (theirs.eps, theirs.max, theirs.min)
        assert type(ours.smallest_normal) is float
    assert un.iinfo(un.ones(1, un.int8))[:3] == (8, 127, -128)
    for ask, dtype in [(un.finfo, un.int8), (un.iinfo, un.float32), (un.finfo, "text")]:
        with pytest.raises(un.DTypeError):
            ask(dtype)


def test_kinds():
    assert un.isdtype(un.bfloat16, "real floating")
    assert un.isdtype(un.uint8, ("bool", "integral"))
    assert not un.isdtype(un.bool, ("numeric", un.int8))
    with pytest.raises(ValueError, match="'real floating'"):
        un.isdtype(un.float32, "float")


def test_losing_an_imaginary_part_is_never_silent(backend):
    z, x = un.asarray([1 + 2j]), un.zeros(1)
    with pytest.warns(np.exceptions.ComplexWarning):
        assert un.astype(z, un.float32).tolist() == [1]
    with pytest.warns(np.exceptions.ComplexWarning):
        x[:] = z
    for act in (lambda: x.__setitem__(0, 1j), lambda: x.__iadd__(z), lambda: z < 1):
        with pytest.raises(un.DTypeError):
            act()


def test_capabilities_deny_value_dependent_shapes_while_tracing(backend):
    info = un.__array_namespace_info__()
    while_tracing = un.function(lambda: info.capabilities())()
    assert (info.capabilities()["boolean indexing"], while_tracing["boolean indexing"]) == (
        True,
        False,
    )
    assert not while_tracing["data-dependent shapes"]
    assert list(info.dtypes(kind="real floating")) == ["float32", "float64"]
    assert un.ones(1).device == info.default_device()


def test_the_namespace_of_a_tensor():
    assert un.ones(1).__array_namespace__(api_version="2025.12") is un
    with pytest.raises(ValueError, match=r"2025\.12"):
        un.ones(1).__array_namespace__(api_version="2019.01")


def test_libraries_load_on_first_use():
    script = """
import sys, unified as un
un.function(un.grad(lambda x: un.sum(un.einsum("i,i", x, un.tanh(x)))))(un.ones(2))
for _ in range(5):  # so that plans are made
    un.grad(un.mean)(un.ones(2))
assert not {"ml_dtypes", "opt_einsum", "scipy", "jax"} & set(sys.modules)
assert un.grad(lambda x: x * x)(un.asarray(3, "bfloat16")).item() == 6
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("part", ["real", "imag"])
def test_assigning_into_a_part_raises(part):
    with pytest.raises(un.DTypeError, match="not a view"):
        getattr(un.asarray([1j]), part)[0] = 0


def test_a_traced_setting_is_refused_by_name():
    with pytest.raises(un.TraceError, match=r"var: correction needs(.*)`static`"):
        un.function(lambda x, n: un.var(x, correction=n))(un.ones(3), 1.0)
