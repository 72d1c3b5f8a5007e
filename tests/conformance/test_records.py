import inspect
from functools import partial

import numpy as np
import pytest

import unified as un
from unified._interface.definitions import DEFINITIONS
from unified._primitives.custom import CustomOp
from unified._primitives.markers import Marker
from unified._primitives.sizes import SizeOp
from unified.conformance import _samples as samples
from unified.conformance._fillers import special_values
from unified.conformance._records import RECORDS

COMPLEX = {un.complex64, un.complex128}


def test_every_public_op_has_a_record():
    ops = {
        f"random.{fn.__name__}" if module is un.random else fn.__name__
        for module in (un, un.nn, un.linalg, un.fft, un.special, un.random)
        for fn in map(partial(getattr, module), module.__all__)
        if inspect.isfunction(fn) and fn.__module__.startswith("unified._ops.")
    }
    ops |= {"nn.conv_transpose", "nn.cross_entropy"}  # each is more than the op of its name
    assert len(ops) > 140
    assert ops - RECORDS.keys() == {  # they give no tensor, and run on no backend
        *("result_type", "can_cast", "isdtype", "finfo", "iinfo"),
        *("broadcast_shapes", "__array_namespace_info__"),
    }


def test_every_op_that_a_backend_can_be_asked_for_has_a_record():
    never_asked = Marker | SizeOp | CustomOp
    asked = {name for name, op in DEFINITIONS.items() if not isinstance(op, never_asked)}
    assert asked - RECORDS.keys() == set()


def test_few_primitives_are_required():
    assert sum(primitive.required for primitive in un.primitives().values()) <= 80


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_has_bad_calls_and_a_reference_that_is_not_ours(name):
    record = RECORDS[name]
    assert record.invalid

    class Forbidding(un.WrapperContext):
        def wrap(self, operation):
            raise AssertionError(f"the reference runs our {operation.name}")

    example = next(samples.planned(record, record.dtypes[-1:]))
    with Forbidding(), np.errstate(all="ignore"):
        assert isinstance(example.call(record.reference, example.arrays), np.ndarray | np.generic)


@pytest.mark.parametrize("name", ["add", "exp", "max", "matmul", "softmax", "concat"])
def test_the_fixed_plan_leaves_no_kind_of_input_to_chance(name):
    record = RECORDS[name]
    arrays = [x for example in samples.planned(record, record.dtypes) for x in example.arrays]
    assert {x.dtype for x in arrays} == set(record.dtypes) >= un.Context.dtypes - COMPLEX
    assert any(not x.size for x in arrays)
    assert any(1 in x.shape for x in arrays)
    assert any(x.ndim > 2 for x in arrays)
    assert any(x.size >= 4096 and np.isnan(x).any() for x in arrays)
    for dtype in set(record.dtypes) - {un.bool}:
        values = np.concatenate([[x.real, x.imag] for x in arrays if x.dtype == dtype], None)
        info = un.iinfo(dtype) if dtype.kind in "iu" else un.finfo(dtype)
        assert {info.min, info.max} <= set(values.tolist())
        if dtype.kind not in "iu":
            assert {np.inf, -np.inf} <= set(values)
            assert np.isnan(values).any()
            assert np.signbit(values[values == 0]).any()


@pytest.mark.parametrize("dtype", sorted(un.Context.dtypes, key=str), ids=str)
def test_every_pair_of_special_values_meets(dtype):
    x, y = next(samples.planned(RECORDS["add"], [dtype])).arrays
    pairs = {(a.tobytes(), b.tobytes()) for a, b in zip(x.flat, y.flat, strict=True)}
    assert len(pairs) == len({value.tobytes() for value in special_values(dtype)}) ** 2
