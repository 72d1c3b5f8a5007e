"""The two ways to sum up a convolution: product by product, and through the spectra."""

from collections.abc import Sequence
from math import prod

import unified as un
from unified._ops.indexing import part
from unified._tensor.tensor import Tensor

_MAX_PRODUCTS = 1 << 23  # that one op may hold at once
_MAX_AXES = 3  # that `conv` takes


def direct(x: Tensor, kernel: Tensor, *, is_valid: bool) -> Tensor:
    """Return the valid or full convolution along the last axes of `x`, which has the same dtype."""
    if x.dtype.kind == "b":
        return direct(un.astype(x, un.int64), un.astype(kernel, un.int64), is_valid=is_valid) != 0
    if kernel.ndim > _MAX_AXES and kernel.shape[0] == 1:
        return direct(x, kernel[0], is_valid=is_valid)
    if kernel.ndim > _MAX_AXES:
        return _by_halves(x, kernel, -kernel.ndim, is_valid)
    others, sizes = x.shape[: -kernel.ndim], x.shape[-kernel.ndim :]
    places = [n - (m - 1) * is_valid for n, m in zip(sizes, kernel.shape, strict=True)]
    if kernel.size > 1 and prod([*others, *places, kernel.size]) > _MAX_PRODUCTS:
        longest = kernel.shape.index(max(kernel.shape))
        return _by_halves(x, kernel, longest - kernel.ndim, is_valid)
    batch, weight = un.reshape(x, (prod(others), 1, *sizes)), kernel[None, None]
    found = un.nn.conv(batch, un.flip(weight)) if is_valid else un.nn.conv_transpose(batch, weight)
    return un.reshape(found, others + found.shape[2:])


def spectral(x: Tensor, y: Tensor, axes: Sequence[int]) -> Tensor:
    """Return the full convolution along some axes; the others broadcast."""
    from scipy.fft import next_fast_len

    if not axes:
        return x * y
    is_real = x.dtype.kind != "c"
    sizes = [x.shape[axis] + y.shape[axis] - 1 for axis in axes]
    fast = [next_fast_len(size, is_real) for size in sizes]
    there, back = (un.fft.rfftn, un.fft.irfftn) if is_real else (un.fft.fftn, un.fft.ifftn)
    found = back(there(x, fast, axes) * there(y, fast, axes), fast, axes)
    for axis, size in zip(axes, sizes, strict=True):
        found = part(found, axis, None, size)
    return found


def _by_halves(x: Tensor, kernel: Tensor, axis: int, is_valid: bool) -> Tensor:
    """Add up what each half of the kernel gives. `axis` counts from the end."""
    cut = kernel.shape[axis] // 2
    rest = kernel.shape[axis] - cut
    early, late = un.split(kernel, [cut], axis)
    if is_valid:
        ahead, behind = part(x, x.ndim + axis, rest, None), part(x, x.ndim + axis, None, -cut)
        return direct(ahead, early, is_valid=True) + direct(behind, late, is_valid=True)
    first, second = (direct(x, half, is_valid=False) for half in (early, late))
    return un.pad(first, {axis: (0, rest)}) + un.pad(second, {axis: (cut, 0)})
