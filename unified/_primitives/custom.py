"""Ops that users define by their kernels."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from unified._errors import BackendError, DTypeError, UnifiedError, UnsupportedOpError
from unified._interface.context import Context, Handles, Operation, OperationFrom
from unified._interface.definitions import DEFINITIONS, Definition, Result
from unified._interface.devices import beside, moved, shared_device
from unified._interface.dtypes import Array
from unified._interface.guard import kernel_failure
from unified._interface.spec import Shaped, TensorSpec, describe

Kernel = Callable[..., Any]


def _inferring_rule(op: Definition, /, *inputs: Shaped, **attrs: Any) -> list[Result]:
    return list(op.output_types(inputs, attrs))


class CustomOp(Definition):
    """An op with a kernel per backend name. The "numpy" one serves where there is no other."""

    _batching_rule: Callable[..., Any] | None = None  # the user's, from `register_batching`

    def __init__(
        self,
        name: str,
        kernels: Mapping[str, Kernel],
        infer: Callable[..., Any] | None,
        stateful: bool = False,
    ) -> None:
        self.has_effects, self._can_repeat = stateful, not stateful
        self.kernels = dict(kernels)
        self._infer = infer
        DEFINITIONS.generation += name in DEFINITIONS
        super().__init__(name, _inferring_rule, output_count=None)

    def _declared(self, inputs: Sequence[Shaped], attrs: Mapping[str, Any]) -> Any:
        """Return what `infer` says: one spec, or a sequence of specs."""
        specs = [TensorSpec(x.shape, x.dtype) for x in inputs]
        if self._infer is not None:
            return self._infer(*specs, **attrs)
        if not specs:
            raise DTypeError(f"{self.name}: with no inputs, the op needs `infer` in define_op.")
        return specs[0]

    def output_types(self, inputs: Sequence[Shaped], attrs: Mapping[str, Any]) -> Sequence[Result]:
        declared = self._declared(inputs, attrs)
        specs = declared if isinstance(declared, tuple | list) else (declared,)
        if not specs or not all(isinstance(spec, TensorSpec) for spec in specs):
            raise DTypeError(
                f"{self.name}: infer must return a TensorSpec, or a tuple of them; "
                f"got {declared!r}."
            )
        return [(spec.shape, spec.dtype) for spec in specs]

    def call(
        self, backend: str, kernel: Kernel, arrays: Sequence[Any], attrs: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        """Run one of the kernels, and return its outputs as a tuple."""
        try:
            result = kernel(*arrays, **attrs)
        except (UnifiedError, MemoryError):
            raise
        except Exception as error:
            raise kernel_failure(backend, self.name, error) from error
        return tuple(result) if isinstance(result, tuple) else (result,)

    def check_outputs(
        self, inputs: Sequence[Shaped], attrs: Mapping[str, Any], outputs: Sequence[Shaped]
    ) -> None:
        """Refuse outputs that differ from what a trace of the op would expect."""
        expected = self.output_types(inputs, attrs)
        if [(tuple(x.shape), x.dtype) for x in outputs] != list(expected):
            raise BackendError(
                f"{self.name}: expected the kernel to return "
                f"{', '.join(describe(TensorSpec(*result)) for result in expected)}; got "
                f"{', '.join(map(describe, outputs))}. Mend the kernel, or say what it returns "
                "with `infer` in define_op."
            )

    def host_kernel(self, backend: str) -> Kernel:
        kernel = self.kernels.get(backend) or self.kernels.get("numpy")
        if kernel is None:
            raise UnsupportedOpError(
                f"{self.name}: it has no kernel for the {backend!r} backend, only for "
                f"{', '.join(map(repr, self.kernels))}. A 'numpy' kernel serves every backend."
            )

        def on_host(*arrays: Array, **attrs: Any) -> tuple[Array, ...]:
            # The kernel must not write to our buffers, nor we keep one of its own.
            views = [np.asarray(array).view() for array in arrays]
            for view in views:
                view.flags.writeable = False
            with np.errstate(all="ignore"):
                outputs = tuple(map(np.array, self.call(backend, kernel, views, attrs)))
            self.check_outputs(views, attrs, outputs)
            return outputs

        return on_host

    def _portable(self, backend: Context) -> Operation:
        self.host_kernel(backend.name)  # fails now if no kernel serves
        return OperationFrom(self.name, partial(_run, self.name, backend))


def _run(name: str, backend: Context, inputs: Handles, attrs: Mapping[str, Any]) -> Handles:
    op = DEFINITIONS[name]  # looked up now, so that a redefinition reaches prepared operations
    assert isinstance(op, CustomOp)
    own = op.kernels.get(backend.name)
    if own is None or all(isinstance(handle.native, np.ndarray) for handle in inputs):
        arrays = op.host_kernel(backend.name)(*[x.numpy() for x in inputs], **attrs)
        return beside(backend, inputs, tuple(map(backend.take_array, arrays)))
    natives = [x.native for x in moved(backend, inputs, shared_device(backend, inputs))]
    results = op.call(backend.name, own, natives, attrs)
    outputs = tuple(map(backend.from_native, results))
    op.check_outputs(inputs, attrs, outputs)
    return outputs
