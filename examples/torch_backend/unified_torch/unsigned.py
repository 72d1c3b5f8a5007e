"""PyTorch stores uint16, uint32 and uint64, but has few kernels for them. Signed ones stand in."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Kernel = Callable[..., Tensor]

SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def with_unsigned(kernel: Kernel, on_bits: Kernel) -> Kernel:
    """Return `kernel`, but give unsigned inputs to `on_bits`, as signed ones of the same bits."""

    def run(*inputs: Tensor, **attrs: Any) -> Tensor:
        dtype = next((x.dtype for x in inputs if x.dtype in SIGNED), None)
        if dtype is None:
            return kernel(*inputs, **attrs)
        result = on_bits(*[x.view(SIGNED.get(x.dtype, x.dtype)) for x in inputs], **attrs)
        return result if result.dtype == torch.bool else result.view(dtype)

    return run


def in_order(x: Tensor) -> Tensor:
    """Flip the top bit, which turns the unsigned order into the signed one, and back."""
    return x ^ torch.iinfo(x.dtype).min


def comparing(kernel: Kernel) -> Kernel:
    return with_unsigned(kernel, lambda x, y: kernel(in_order(x), in_order(y)))


def picking(kernel: Kernel) -> Kernel:
    return with_unsigned(kernel, lambda *xs, **attrs: in_order(kernel(*map(in_order, xs), **attrs)))


def locating(kernel: Kernel) -> Kernel:
    def locate(x: Tensor, *, axis: int) -> Tensor:
        if x.dtype in SIGNED:
            x = in_order(x.view(SIGNED[x.dtype]))
        return kernel(x.byte() if x.dtype == torch.bool else x, axis)

    return locate


def floor_divide(x: Tensor, y: Tensor) -> Tensor:
    # Half of x has no top bit, so it divides as a signed number. Twice that is at most 1 short.
    half = (x >> 1) & torch.iinfo(x.dtype).max
    quotient = torch.where(y > 0, half // y.clamp(min=1) * 2, 0)
    return quotient + ((y != 0) & (in_order(x - quotient * y) >= in_order(y)))


def remainder(x: Tensor, y: Tensor) -> Tensor:
    return torch.where(y == 0, 0, x - floor_divide(x, y) * y)


def power(x: Tensor, y: Tensor) -> Tensor:
    # In n bits, powers repeat after 2 ** (n - 2), so the bit below the top one can stand in for it.
    largest = torch.iinfo(y.dtype).max
    return x ** torch.where(y < 0, (y & largest) | (largest // 2 + 1), y)


def right_shift(x: Tensor, y: Tensor) -> Tensor:
    # After the first place, the top bit is clear, and the signed shift brings in zeros.
    return torch.where(y == 0, x, ((x >> 1) & torch.iinfo(x.dtype).max) >> (y - 1))
