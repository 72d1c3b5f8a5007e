"""The class of primitives, and their public table."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from unified._errors import DTypeError
from unified._interface.definitions import DEFINITIONS, Definition
from unified._interface.dtypes import Array, DType
from unified._interface.host import host_backend
from unified._interface.spec import Shaped
from unified._support.quiet import quiet


class Primitive(Definition):
    """An op that is not made of others.

    `name` is what a context is asked for, `attrs` maps the name of each attribute to its type,
    and `required` says whether every backend must have a kernel for it.
    """

    __module__ = "unified"

    required = True


class OptionalPrimitive(Primitive):
    """A primitive for which NumPy's kernel runs on the host, if a backend has none."""

    required = False

    def host_kernel(self, backend: str) -> Callable[..., Any]:
        kernel = host_backend().kernels[self.name]

        def on_host(*arrays: Array, **attrs: Any) -> tuple[Array, ...]:
            result = quiet().run(kernel, *arrays, **attrs)
            return tuple(map(np.asarray, result if isinstance(result, tuple) else (result,)))

        return on_host


def primitives() -> Mapping[str, Primitive]:
    """Return the primitives by name."""
    found = {name: op for name, op in DEFINITIONS.items() if isinstance(op, Primitive)}
    return MappingProxyType(dict(sorted(found.items())))


def common_dtype(op: Definition, first: Shaped, *others: Shaped) -> DType:
    """Return the one dtype of some inputs, checking that it is one that a kernel of `op` takes."""
    dtype = first.dtype
    for other in others:
        if other.dtype != dtype:
            raise DTypeError(
                f"{op.name}: an operation takes inputs of one dtype; got {dtype} and "
                f"{other.dtype}. The functions of the namespace promote them."
            )
    if op._promotion.get(dtype) is not dtype and op._kernel_dtype(dtype) != dtype:
        raise DTypeError(
            f"{op.name}: an operation does not take {dtype}. The functions of the namespace "
            f"promote it to {op._kernel_dtype(dtype)}."
        )
    return dtype
