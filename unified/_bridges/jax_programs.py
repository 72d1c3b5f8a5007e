"""The graphs that `as_jax` hands to JAX: a function's own, and those of its transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import Any, TypeVar

from unified._autodiff.forward import as_derivatives
from unified._autodiff.passes import Passes, Request
from unified._autodiff.registry import gradient_registry
from unified._autodiff.tangent_context import push_forward
from unified._autodiff.tape_context import gradients_of
from unified._batching.context import Batch, Value
from unified._batching.rules import rule_for
from unified._graph.making import finished
from unified._graph.tracing import Flat, derived, replayed
from unified._interface.dtypes import DIFFERENTIABLE, float32, real_dtype
from unified._interface.graph import Graph
from unified._interface.spec import Shaped, ValueSpec
from unified._ops.complex_numbers import conj
from unified._ops.creation import ones, zeros
from unified._tensor.dispatch import cast
from unified._tensor.tensor import Tensor

Flags = tuple[bool, ...]
Made = TypeVar("Made")


class Program:
    """A flat function of tensors, which is traced only if JAX comes to run it.

    XLA cannot raise. So where a check fails, the floats among the first `shown` outputs are NaN.

    `lean` gives the same results, but reads no residual. It serves the rare run with guards, for
    which XLA would otherwise store each residual, even one that it could fuse with its readers.
    """

    lean: Program | None = None

    def __init__(
        self,
        name: str,
        fn: Flat,
        inputs: Sequence[Shaped],
        outputs: Sequence[Shaped],
        shown: int | None = None,
    ) -> None:
        self.name, self._fn, self.inputs, self.outputs = name, fn, list(inputs), list(outputs)
        self.shown = len(outputs) if shown is None else shown
        self.floats = [i for i, spec in enumerate(outputs) if spec.dtype in DIFFERENTIABLE]
        self._derived: dict[Any, Any] = {}

    def __repr__(self) -> str:
        return self.name

    @classmethod
    def of(cls, graph: Graph, shown: int | None = None) -> Program:
        """Return the program that runs a graph."""
        program = cls(graph.name, partial(replayed, graph), graph.inputs, graph.outputs, shown)
        program.graph = graph
        return program

    @cached_property
    def graph(self) -> Graph:
        specs = [ValueSpec(x.shape, x.dtype, "input") for x in self.inputs]
        traced = derived(self.name, self._fn, specs)
        return finished("as_jax", traced.graph, traced.captured, None)

    def batched(self, size: int, flags: Flags) -> Program:
        """Return the program for a batch along the first axis of some inputs and all outputs."""

        def mapped(tensors: Sequence[Tensor]) -> list[Tensor]:
            batch = Batch(size, rule_for)
            return list(
                map(batch.spread, batch.replay(self.graph, list(map(Value, tensors, flags))))
            )

        pairs = zip(self.inputs, flags, strict=True)
        inputs = [ValueSpec((size,) * flag + x.shape, x.dtype, "") for x, flag in pairs]
        outputs = [ValueSpec((size, *y.shape), y.dtype, "") for y in self.outputs]
        make = partial(Program, self.name, mapped, inputs, outputs, self.shown)
        program = self._cached(("batched", size, flags), make)
        program.lean = self.lean and self.lean.batched(size, flags)
        return program

    def linearized(self, moving: Flags, is_wide: bool) -> tuple[Program, Program]:
        """Return this program with residuals as further outputs, and that of its floats' tangents.

        The latter takes the inputs, the residuals, and the tangents of the `moving` inputs. Unless
        JAX `is_wide`, it cannot hold a residual of 64 bits, and so that is computed again.
        """

        def make() -> tuple[Program, Program]:
            tangents = _Tangents(self, moving, is_wide)
            return tangents.forward, tangents

        return self._cached(("linearized", moving, is_wide), make)

    def transposed(self, linear: Flags, given: Flags) -> Program:
        """Return the transpose in the `linear` inputs, from the others and some cotangents."""
        others = [x for x, flag in zip(self.inputs, linear, strict=True) if not flag]
        seeded = list(compress(range(len(given)), given))

        def fn(is_lean: bool, tensors: Sequence[Tensor]) -> list[Tensor]:
            # JAX's cotangent of a complex number is the conjugate of ours.
            cotangents = dict(zip(seeded, map(conj, tensors[len(others) :]), strict=True))
            found = self._pulled(linear, tensors[: len(others)], cotangents, is_lean)
            return list(map(conj, found))

        def make() -> Program:
            ends = [*others, *compress(self.outputs, given)], list(compress(self.inputs, linear))
            program = Program(self.name, partial(fn, False), *ends)
            program.lean = Program(self.name, partial(fn, True), *ends)
            return program

        return self._cached(("transposed", linear, given), make)

    def _pulled(
        self, linear: Flags, others: Sequence[Tensor], cotangents: dict[int, Tensor], is_lean: bool
    ) -> list[Tensor]:
        known, pairs = iter(others), zip(self.inputs, linear, strict=True)
        origin = [zeros(x.shape, x.dtype) if flag else next(known) for x, flag in pairs]
        sources, fn = list(compress(range(len(linear)), linear)), partial(replayed, self.graph)
        return list(gradients_of(gradient_registry, fn, origin, sources, cotangents).values())

    def _cached(self, key: Any, make: Callable[[], Made]) -> Made:
        found: Made = self._derived.get(key) or self._derived.setdefault(key, make())
        return found


class _Tangents(Program):
    """Run as it is, this is our forward mode. Its transpose is our backward pass."""

    def __init__(self, primal: Program, moving: Flags, is_wide: bool) -> None:
        self._primal, self._moving = primal, moving
        self._passes = passes = Passes(primal.graph, moving, gradient_registry, looks_ahead=True)
        own = [x.name for x in passes.forward.parameters]
        residuals = [] if passes.usual is None else passes.usual.residuals
        saved = [x for x in residuals if x.name not in own and (is_wide or not _has_64_bits(x))]
        self._kept = [*own, *[x.name for x in saved]]
        traced, count = passes.with_outputs([x.name for x in saved]), len(primal.outputs)
        graph = finished("as_jax", traced.graph, traced.captured, None)

        def forward(tensors: Sequence[Tensor]) -> list[Tensor]:
            # One more output is 1, or NaN after a failed check, and so spoils the gradients too.
            outputs = replayed(graph, tensors)
            return [*outputs[:count], ones((), float32), *outputs[count:]]

        extra = [ValueSpec((), float32, ""), *saved]
        self.forward = Program(primal.name, forward, primal.inputs, [*primal.outputs, *extra])
        self.forward.shown = count + 1
        inputs = [*primal.inputs, *extra, *compress(primal.inputs, moving)]
        outputs = [primal.outputs[i] for i in primal.floats]
        super().__init__(primal.name, self._pushed, inputs, outputs)

    def _pushed(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        primal, given = self._primal, iter(tensors[len(self._kept) + 1 :])
        tangents = [next(given)._handle if flag else None for flag in self._moving]
        found = push_forward(partial(replayed, primal.graph), tensors[: len(tangents)], tangents)
        derivatives = as_derivatives(*found)
        return [derivatives[i] for i in primal.floats]

    def _pulled(
        self, linear: Flags, others: Sequence[Tensor], cotangents: dict[int, Tensor], is_lean: bool
    ) -> list[Tensor]:
        if len(others) != len(self._kept) + 1 or any(linear[: len(others)]):
            return super()._pulled(linear, others, cotangents, is_lean)
        forward, kept = self._passes.forward, list(others)
        health = kept.pop(len(self._moving))
        if self._primal.graph._must_run:
            cotangents = {i: g * cast(health, real_dtype(g.dtype)) for i, g in cotangents.items()}
        wanted = list(compress(forward.parameters, self._moving))
        followed = self._passes.reached([x.name for x in wanted])
        named = [(forward.results[self._primal.floats[i]].name, g) for i, g in cotangents.items()]
        seeds = [(name, g) for name, g in named if name in followed]
        request = Request(tuple([name for name, _ in seeds]), tuple([x.name for x in wanted]))
        values = dict(zip(self._kept, kept[: len(self._moving)] if is_lean else kept, strict=False))
        found = self._passes.backward(request).run_from(values, [g for _, g in seeds])
        return [found[x.name] if x.name in found else zeros(x.shape, x.dtype) for x in wanted]


def _has_64_bits(spec: Shaped) -> bool:
    return real_dtype(spec.dtype).itemsize == 8
