"""The three classes of the interface, on PyTorch's CPU tensors."""

from typing import Any

import numpy as np
import torch

import unified as un

from .kernels import KERNELS, TORCH_DTYPES

NUMPY_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}


class TorchHandle(un.TensorHandle):
    """A PyTorch tensor that nothing writes to."""

    def __init__(self, context: un.Context, native: torch.Tensor) -> None:
        self.context = context
        self.native = native
        self.shape = tuple(native.shape)
        self.dtype = NUMPY_DTYPES[native.dtype]

    def numpy(self) -> np.ndarray:
        if self.dtype == un.bfloat16:  # PyTorch does not know NumPy's
            return self.native.view(torch.int16).numpy().view(un.bfloat16)
        return self.native.numpy()


class TorchOperation(un.Operation):
    """Calls one kernel."""

    def __init__(self, context: un.Context, name: str) -> None:
        self.name = name
        self.context = context
        self.kernel = KERNELS[name]

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> tuple[TorchHandle]:
        return (TorchHandle(self.context, self.kernel(*[x.native for x in inputs], **attrs)),)


class TorchContext(un.Context):
    """The backend. Compositions, gradients and `un.function` come from the library."""

    name = "torch"
    dtypes = frozenset(TORCH_DTYPES)

    def operation(self, name: str) -> TorchOperation:
        if name not in KERNELS:
            raise un.UnsupportedOpError(f"{name}: the 'torch' backend has no kernel for it.")
        return TorchOperation(self, name)

    def handle(self, array: np.ndarray, device: un.Device | None = None) -> TorchHandle:
        copy = np.array(array, order="C")
        if copy.dtype == un.bfloat16:
            return TorchHandle(self, torch.from_numpy(copy.view(np.int16)).view(torch.bfloat16))
        return TorchHandle(self, torch.from_numpy(copy))

    def from_native(self, array: Any) -> un.TensorHandle:
        if not isinstance(array, torch.Tensor):
            return super().from_native(array)
        if array.dtype not in NUMPY_DTYPES:
            raise un.DTypeError(
                f"from_native: expected one of {', '.join(map(str, NUMPY_DTYPES))}; got "
                f"{array.dtype}. Convert it with .to()."
            )
        # A copy, because PyTorch's tensors can be written to and a handle never changes.
        return TorchHandle(self, array.detach().resolve_conj().to("cpu", copy=True))
