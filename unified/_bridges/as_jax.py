"""`as_jax`: a function of tensors as one of JAX's arrays."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from unified._bridges.jax_keys import is_key, without_key_type
from unified._bridges.jax_primitive import call
from unified._bridges.jax_programs import Program
from unified._bridges.trees import Template, split
from unified._bridges.wrapping import (
    MAX_SIGNATURES,
    is_input,
    is_output,
    label_of,
    named_like,
)
from unified._errors import DomainError, TraceError, UnsupportedOpError, check_functions
from unified._graph.calling import CallPlan
from unified._graph.making import finished
from unified._graph.tracing import trace
from unified._interface.annotations import MATMUL_PRECISION, annotation
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import as_dtype, float32
from unified._interface.floats import chosen_floats, default_real
from unified._interface.plugins import get_backend
from unified._interface.spec import ValueSpec, describe
from unified._interface.stack import root_stack
from unified._runtime.default_float import default_float
from unified._support.caching import BoundedCache
from unified._support.source import at
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import cast
from unified._tensor.tensor import Tensor

# Our `matmul_precision` for each of JAX's that lets a product round its inputs.
_PRECISIONS = {
    None: "bfloat16",
    "default": "bfloat16",
    "bfloat16": "bfloat16",
    "high": "tensorfloat32",
    "tensorfloat32": "tensorfloat32",
}


def as_jax(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function of tensors as a function of trees of JAX's arrays, with our derivatives.

    It is traced as by `function`, and under `jax.jit` its graph joins the caller's XLA program.
    Without JAX's 64-bit mode, the default float is float32 and results have 32 bits. Under
    `jax.jit`, an index out of range makes every float result NaN.
    """
    check_functions("as_jax", fn)
    known: BoundedCache[_Traced] = BoundedCache(MAX_SIGNATURES)

    @named_like(fn)
    def for_jax(*args: Any, **kwargs: Any) -> Any:
        leaves, arguments = split((args, kwargs), is_input, jax.tree.flatten)
        arrays = list(map(_as_array, leaves))
        settings: Any = jax.config
        is_narrow = not settings.jax_enable_x64 and not chosen_floats.get()
        with default_float(float32) if is_narrow else nullcontext():
            types = [(x.shape, x.dtype, jax.typeof(x).weak_type) for x in arrays]
            key = (
                arguments.key,
                DEFINITIONS.generation,
                default_real(),
                settings.jax_enable_x64,
                *types,
            )
            found = known.get(key)
            if found is None or not found.is_current():
                stack = root_stack(get_backend("jax"))
                found = known.put(key, stack.call(_Traced, fn, arguments, types))
        precision = _PRECISIONS.get(settings.jax_default_matmul_precision, "highest")
        outputs = call(found.program, arrays, annotation(MATMUL_PRECISION) or precision)
        return found.result.filled(outputs)

    return for_jax


def _as_array(leaf: Any) -> Any:
    array = jnp.asarray(without_key_type(leaf))
    is_narrowed = array.dtype.kind in "iu" and array.dtype != leaf.dtype and not is_key(leaf)
    if is_narrowed and not np.array_equal(np.asarray(leaf).astype(array.dtype), leaf):
        raise DomainError(
            f"as_jax: an argument has integers that do not fit {array.dtype}, which is all that "
            "JAX has without jax_enable_x64. Turn that on, or convert a random key to uint32."
        )
    return array


class _Traced:
    """The program for one signature. The tensors that the function closes over are constants."""

    result: Template

    def __init__(self, fn: Callable[..., Any], arguments: Template, types: Sequence[Any]) -> None:
        label = label_of(fn).strip("<>")

        def flat(tensors: Sequence[Tensor]) -> list[Tensor]:
            args, kwargs = arguments.filled(tensors)
            leaves, self.result = split(fn(*args, **kwargs), is_output, jax.tree.flatten)
            outputs = [as_tensor(label, leaf) for leaf in leaves]
            dtypes = [as_dtype(label, jax.dtypes.canonicalize_dtype(y.dtype)) for y in outputs]
            return list(map(cast, outputs, dtypes))

        specs = [ValueSpec(s, as_dtype(label, d), "input", weak and not s) for s, d, weak in types]
        traced = trace(label, flat, specs)
        if traced.updated:
            raise TraceError(
                f"as_jax: {label} updates a tensor from outside ({describe(traced.updated[0])}), "
                f"and a JAX function can have no effect. Pass it in, and return it.{at()}"
            )
        for node in traced.graph.all_nodes():
            if node.has_effects and not node.runs_subgraphs:
                raise UnsupportedOpError(
                    f"as_jax: {label} runs the stateful op {node.op}, and a JAX function can have "
                    f"no effect. Run that outside.{at(node.source)}"
                )
        self._plan = CallPlan(traced)
        self._versions = [x._handle.serial_number for x in traced.captured]
        self.program = Program.of(finished("as_jax", traced.graph, traced.captured, None))

    def is_current(self) -> bool:
        """Tell whether the tensors that the function closes over are as they were."""
        tensors = [reference() for reference in self._plan.captured]
        versions = [None if x is None else x._handle.serial_number for x in tensors]
        return self._plan.is_current() and versions == self._versions
