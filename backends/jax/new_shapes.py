"""Running an op on small arrays without compiling for their shapes, until that is worth it.

Compiling takes some 25 ms, and passing a small array through NumPy some 50 µs, since on a CPU the
two share their memory. So an op that only copies elements is done on the host. An elementwise op
is still XLA's, on flat operands that are padded to one of a few lengths.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from math import prod
from typing import Any

import jax
import numpy as np

from unified.extend import Definition, host_backend

from .._shared.types import Array, Result
from .compiling import MAX_SMALL
from .devices import is_cpu, on_device

USES_BEFORE_COMPILING = 100

_LENGTHS = (MAX_SMALL, 1 << 14)
_MAX_COUNTED = 1 << 14

# Returns the op's executable for some arrays, compiling it if need be.
Compiler = Callable[[Sequence[Array], Mapping[str, Any]], Callable[..., Sequence[jax.Array]]]


class NewShapes:
    """Counts the uses of each signature that has no executable yet."""

    def __init__(self) -> None:
        self._uses: dict[Hashable, int] = {}

    def serves(self, op: Definition) -> bool:
        """Tell whether `run` may be asked about an op on the first device."""
        return (op.is_elementwise or op.only_copies) and is_cpu(None)

    def run(
        self,
        key: Hashable,
        op: Definition,
        arrays: Sequence[jax.Array],
        attrs: Mapping[str, Any],
        result: Result,
        compiler: Compiler,
    ) -> jax.Array | None:
        """Return the result of an op, or None if it is to get an executable of its own."""
        shape = result[0]
        if max(prod(shape), *[x.size for x in arrays]) > _LENGTHS[-1] or not self._is_new(key):
            return None
        operands = list(map(np.asarray, arrays))
        if not op.is_elementwise:
            return _copied(op.name, operands, attrs)
        padded = [_padded(x, shape) for x in operands]
        executable = compiler(padded, attrs)
        with jax.enable_x64(True):  # or NumPy's arrays are narrowed
            (flat,) = executable(*padded)
        return on_device(np.asarray(flat)[: prod(shape)].reshape(shape).copy())

    def _is_new(self, key: Hashable) -> bool:
        if len(self._uses) >= _MAX_COUNTED:
            self._uses.clear()
        uses = self._uses[key] = self._uses.get(key, 0) + 1
        return uses <= USES_BEFORE_COMPILING


def _copied(op: str, operands: Sequence[Array], attrs: Mapping[str, Any]) -> jax.Array | None:
    try:
        return on_device(np.array(host_backend().kernels[op](*operands, **attrs)))
    except IndexError:  # from a caller who skipped the checks; XLA clamps
        return None


def _padded(x: Array, shape: tuple[int, ...]) -> Array:
    size = prod(shape)
    flat = np.ones(next(length for length in _LENGTHS if length >= size), x.dtype)
    flat[:size].reshape(shape)[...] = x
    return flat
