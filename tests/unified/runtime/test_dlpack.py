import ctypes
import gc
from contextlib import nullcontext

import jax
import numpy as np
import pytest
import torch

import unified as un

DTYPES = sorted(map(str, un.Context.dtypes))


def to_torch(array):
    if array.dtype == un.bfloat16:
        return torch.from_numpy(array.view(np.int16).copy()).view(torch.bfloat16)
    return torch.from_numpy(array.copy())


def from_torch(tensor):
    is_bfloat16 = tensor.dtype == torch.bfloat16
    return tensor.view(torch.int16).numpy().view(un.bfloat16) if is_bfloat16 else tensor.numpy()


def aligned(count):
    memory = np.zeros(count + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][:count]


def address(x):
    return x.numpy().ctypes.data


def told_of_a_copy(is_copied=True):
    return pytest.warns(un.MeaningWarning, match="made a copy") if is_copied else nullcontext()


@pytest.mark.parametrize("dtype", DTYPES)
def test_both_ways_with_each_library(backend, dtype):
    whole = np.arange(6).astype(un.asarray(0, dtype).dtype).reshape(2, 3)
    for array in (whole, whole[0, 1, ...], whole[:0]):
        ours = un.asarray(array)
        with jax.enable_x64(True):
            sources = [array, to_torch(array), jax.numpy.asarray(array)]
            exported = [from_torch(torch.from_dlpack(ours)), jax.dlpack.from_dlpack(ours)]
        exported += [] if dtype == "bfloat16" else [np.from_dlpack(ours)]
        for found in [*[un.from_dlpack(x) for x in sources], *exported]:
            np.testing.assert_array_equal(np.asarray(found), array, strict=True)


def test_an_import_shares_memory_unless_it_is_told_to_copy(backend):
    array = aligned(64)
    for source in (array, torch.from_numpy(array)):
        assert address(un.from_dlpack(source, copy=False)) == array.ctypes.data
        assert address(un.from_dlpack(source, copy=True)) != array.ctypes.data


def test_an_export_is_a_copy_unless_it_is_told_to_share(backend):
    x = un.arange(64.0)
    torch.from_dlpack(x)[0] = 5
    assert x[0] == 0
    assert np.from_dlpack(x, copy=False).ctypes.data == address(x)
    for options in ({}, {"max_version": (1, 0)}):
        assert torch.from_dlpack(x.__dlpack__(copy=False, **options)).data_ptr() == address(x)


def test_any_layout_crosses(backend):
    whole = np.arange(24.0).reshape(4, 6)
    for view in (lambda x: x.T, lambda x: x[::-1], lambda x: x[1:, ::2]):
        assert un.from_dlpack(view(whole)).tolist() == view(whole).tolist()
        for copy in (None, False):
            x = view(un.asarray(whole))
            with told_of_a_copy(copy is False and min(x.numpy().strides) < 0):
                capsule = x.__dlpack__(copy=copy)
            assert torch.from_dlpack(capsule).tolist() == view(whole).tolist()
    assert un.from_dlpack(torch.ones(1).expand(3)).tolist() == [1, 1, 1]


def test_a_buffer_outlives_its_owner(backend):
    theirs = torch.from_dlpack((un.arange(5000.0) + 1).__dlpack__(copy=False))
    ours = un.from_dlpack(torch.arange(5000.0) + 1)
    gc.collect()
    others = [np.full(5000, -1.0) for _ in range(20)]
    assert theirs.sum().item() == ours.astype(un.float64).sum().item() == 5000 * 5001 / 2
    assert len(others) == 20


def test_what_cannot_cross_says_why(backend):
    with pytest.raises(un.DTypeError, match="detach"):
        un.from_dlpack(torch.ones(2, requires_grad=True))
    with pytest.raises(un.DTypeError, match="cannot be read"):
        un.from_dlpack(torch.ones(2, dtype=torch.float8_e5m2))
    with pytest.raises(un.DTypeError, match="__dlpack__"):
        un.from_dlpack([1.0])


@pytest.mark.parametrize("take", [un.from_dlpack, un.asarray])
def test_an_import_with_copy_false_warns_just_if_it_copies(backend, take):
    array, is_jax = aligned(64), un.current_backend().name == "jax"
    for source in (array, torch.from_numpy(array)):
        assert address(take(source, copy=False)) == array.ctypes.data
        take(source[:0], copy=False)
        with told_of_a_copy(is_jax):
            assert np.shares_memory(take(source[::2], copy=False).numpy(), array) != is_jax
    take(jax.numpy.ones(64), copy=False)
    take(un.ones(2), copy=False)
    with told_of_a_copy():
        assert take(np.ones(2, ">f8"), copy=False).tolist() == [1, 1]
    with told_of_a_copy():
        un.make_graph(lambda: take(array, copy=False))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_capsule_says_whether_it_is_a_copy(backend, dtype):
    prototype = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p
    )
    words_of = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
    read_only, is_copied = 1, 2  # from dlpack.h, where the flags are the fourth word
    for copy, flags in [(True, is_copied), (None, is_copied), (False, read_only)]:
        capsule = un.asarray([1, 2], dtype).__dlpack__(max_version=(1, 0), copy=copy)
        assert words_of(capsule, b"dltensor_versioned")[3] == flags


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_asarray_copies_a_torch_tensor(backend, dtype):
    theirs = torch.tensor([[1.5, 2], [3, 4]], dtype=getattr(torch, dtype)).T
    found = [un.asarray(theirs), un.asarray(list(theirs))]
    theirs.zero_()
    for x in found:
        assert (x.dtype.name, x.tolist()) == (dtype, [[1.5, 3], [2, 4]])
    with pytest.raises(un.DTypeError, match="detach"):
        un.asarray(theirs.requires_grad_())


def test_a_negated_view_of_torch_keeps_its_sign():
    assert un.from_dlpack(torch.tensor([2j]).conj().imag).tolist() == [-2]


def test_what_a_torch_model_holds_is_saved(tmp_path):
    layer = torch.nn.Linear(2, 3, dtype=torch.bfloat16)
    un.save(tmp_path / "w", {"conjugate": torch.tensor([2j]).conj(), "weight": layer.weight})
    loaded = un.load(tmp_path / "w")
    assert loaded["conjugate"].tolist() == [-2j]
    assert (loaded["weight"].dtype, loaded["weight"].tolist()) == (
        un.bfloat16,
        layer.weight.tolist(),
    )
