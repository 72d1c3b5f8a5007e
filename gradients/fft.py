"""Fourier transforms. The adjoint of each is the opposite one, with the same factor."""

import unified as un
from unified import Backward, ForwardOperation, Tensor, register_gradient

_OPPOSITE_NORMS = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


@register_gradient("fft")
def fft(op: ForwardOperation) -> Backward:
    axis, norm = op.attrs["axis"], _OPPOSITE_NORMS[op.attrs["norm"]]
    opposite = un.fft.fft if op.attrs["inverse"] else un.fft.ifft
    return lambda g: [opposite(g, None, axis, norm)]


@register_gradient("rfft")
def rfft(op: ForwardOperation) -> Backward:
    axis, norm = op.attrs["axis"], _OPPOSITE_NORMS[op.attrs["norm"]]
    n = op.inputs[0].shape[axis]
    return lambda g: [un.fft.irfft(_scale_mirrored(g, 0.5, n, axis), n, axis, norm)]


@register_gradient("irfft")
def irfft(op: ForwardOperation) -> Backward:
    axis, norm, n = op.attrs["axis"], _OPPOSITE_NORMS[op.attrs["norm"]], op.attrs["n"]
    return lambda g: [_scale_mirrored(un.fft.rfft(g, n, axis, norm), 2, n, axis)]


def _scale_mirrored(spectrum: Tensor, factor: float, n: int, axis: int) -> Tensor:
    """Scale the frequencies that `irfft` counts twice: all but the zero and the Nyquist one."""
    index = un.arange(spectrum.shape[axis])
    is_single = un.reshape(2 * index % n == 0, (-1,) + (1,) * (spectrum.ndim - axis - 1))
    return un.where(is_single, spectrum, spectrum * factor)
