"""The functions of `numpy.fft` on tensors."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

import unified as un
from unified._numpy.table import implements
from unified._tensor.tensor import Tensor, TensorLike

Ints: TypeAlias = Sequence[int] | None


@implements(np.fft.fft)
def fft(
    a: TensorLike, n: int | None = None, axis: int = -1, norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.fft(a, n, axis, norm)


@implements(np.fft.ifft)
def ifft(
    a: TensorLike, n: int | None = None, axis: int = -1, norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.ifft(a, n, axis, norm)


@implements(np.fft.rfft)
def rfft(
    a: TensorLike, n: int | None = None, axis: int = -1, norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.rfft(a, n, axis, norm)


@implements(np.fft.irfft)
def irfft(
    a: TensorLike, n: int | None = None, axis: int = -1, norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.irfft(a, n, axis, norm)


@implements(np.fft.hfft)
def hfft(
    a: TensorLike, n: int | None = None, axis: int = -1, norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.hfft(a, n, axis, norm)


@implements(np.fft.ihfft)
def ihfft(
    a: TensorLike, n: int | None = None, axis: int = -1, norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.ihfft(a, n, axis, norm)


@implements(np.fft.fftn)
def fftn(
    a: TensorLike, s: Ints = None, axes: Ints = None, norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.fftn(a, s, axes, norm)


@implements(np.fft.ifftn)
def ifftn(
    a: TensorLike, s: Ints = None, axes: Ints = None, norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.ifftn(a, s, axes, norm)


@implements(np.fft.rfftn)
def rfftn(
    a: TensorLike, s: Ints = None, axes: Ints = None, norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.rfftn(a, s, axes, norm)


@implements(np.fft.irfftn)
def irfftn(
    a: TensorLike, s: Ints = None, axes: Ints = None, norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.irfftn(a, s, axes, norm)


@implements(np.fft.fft2)
def fft2(
    a: TensorLike, s: Ints = None, axes: Ints = (-2, -1), norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.fftn(a, s, axes, norm)


@implements(np.fft.ifft2)
def ifft2(
    a: TensorLike, s: Ints = None, axes: Ints = (-2, -1), norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.ifftn(a, s, axes, norm)


@implements(np.fft.rfft2)
def rfft2(
    a: TensorLike, s: Ints = None, axes: Ints = (-2, -1), norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.rfftn(a, s, axes, norm)


@implements(np.fft.irfft2)
def irfft2(
    a: TensorLike, s: Ints = None, axes: Ints = (-2, -1), norm: Any = None, out: None = None
) -> Tensor:
    return un.fft.irfftn(a, s, axes, norm)


@implements(np.fft.fftshift)
def fftshift(x: TensorLike, axes: int | Ints = None) -> Tensor:
    return un.fft.fftshift(x, axes)


@implements(np.fft.ifftshift)
def ifftshift(x: TensorLike, axes: int | Ints = None) -> Tensor:
    return un.fft.ifftshift(x, axes)
