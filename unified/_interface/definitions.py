"""The table of ops: what each takes, what it gives, and how it runs without a kernel."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, Unpack

from unified._errors import DTypeError, UnsupportedOpError
from unified._interface.context import Context, Handles, Operation, OperationFrom
from unified._interface.devices import beside
from unified._interface.dtypes import DType, names
from unified._interface.promotion import ANY_DTYPE, Promotion
from unified._interface.shapes import Shape
from unified._interface.spec import Shaped, TensorSpec
from unified._interface.traits import HasTraits, Traits
from unified._printable import printable
from unified._support.suggest import did_you_mean

if TYPE_CHECKING:
    from unified._interface.stack import Stack

Result: TypeAlias = tuple[Shape, DType]
# Called as rule(op, *inputs, **attrs), on anything that has a shape and a dtype. An op with several
# outputs gives a list.
ShapeRule: TypeAlias = Callable[..., Result | list[Result]]

_MODULES_WITH_OPS = (
    "_ops.masked_products", "_ops.cumulative", "_control.branches", "_control.checkpoint",
    "_control.scan", "_control.while_loop", "_ops.sorting", "_ops.sets", "special", "nn", "linalg",
    "random", "fft", "distributed",
)  # fmt: skip


class _Table(dict[str, "Definition"]):
    """The ops by name. Each is added when its module loads. A miss or a listing loads more."""

    # Counts the redefinitions of custom ops. A cache of kernels or of their shapes is keyed on it.
    generation = 0
    _is_complete = False

    def _complete(self) -> None:
        if not self._is_complete:
            for module in _MODULES_WITH_OPS:
                import_module(f"unified.{module}")
            self._is_complete = True

    def __contains__(self, name: object) -> bool:
        if str(name).startswith("scipy.") and not super().__contains__(name):
            with suppress(ImportError):  # these are never listed, as they would load SciPy
                import_module(f"unified.scipy.{str(name).split('.')[1]}")
        if super().__contains__(name) or self._is_complete:
            return super().__contains__(name)
        for module in _MODULES_WITH_OPS:  # the likeliest come first
            import_module(f"unified.{module}")
            if super().__contains__(name):
                return True
        self._is_complete = True
        return False

    def __missing__(self, name: str) -> Definition:
        if name not in self:
            raise KeyError(name)
        return self[name]

    def __iter__(self) -> Iterator[str]:
        self._complete()
        return super().__iter__()

    def get(self, name: str) -> Definition | None:  # type: ignore[override]
        return super().get(name) or (self[name] if name in self else None)  # noqa: SIM401

    def items(self) -> Any:
        self._complete()
        return super().items()


DEFINITIONS = _Table()


class Definition(HasTraits):
    """An op that a context can be asked for by name."""

    # A marker passes values on unchanged, to tell a tape or a compiler something. A backend needs
    # no kernel for one, though `to_device` may copy, and a compiler may act on `barrier` and
    # `shard`.
    is_marker: ClassVar[bool] = False
    runs_subgraphs: ClassVar[bool] = False
    _is_inlined: ClassVar[bool] = False  # lowering puts the nodes of its subgraph in its place
    # An op with effects runs at its call: once, in its turn, and whether or not its result is used.
    has_effects = False
    _can_repeat = True  # whether the gradient of control flow or a checkpoint may run it again
    # For markers and control flow: the gradient rule, which no registry holds or can replace.
    _own_gradient: Callable[..., Any] | None = None

    def __init__(
        self,
        name: str,
        rule: ShapeRule,
        promotion: Promotion = ANY_DTYPE,
        attrs: Mapping[str, Any] | None = None,
        **traits: Unpack[Traits],
    ) -> None:
        self.name = name
        self.attrs: Mapping[str, Any] = MappingProxyType(dict(attrs or {}))
        self._rule = rule
        self._promotion = promotion
        self._declare(rule, traits)
        self._promotes = self.is_elementwise and self.arity in (1, 2) and not self.attrs
        # The shapes, dtypes and attributes that have passed the rule, each with its `Memo`.
        self._accepted: dict[Hashable, Any] = {}
        DEFINITIONS[name] = self

    def infer(self, /, *specs: Shaped, **attrs: Any) -> tuple[TensorSpec, ...]:
        """Return the spec of each output, or raise the error that running the op would."""
        return tuple(TensorSpec(*result) for result in self.output_types(specs, attrs))

    def output_types(self, inputs: Sequence[Shaped], attrs: Mapping[str, Any]) -> Sequence[Result]:
        """Like `infer`, but quicker: it returns a pair of a shape and a dtype for each output."""
        if attrs.keys() != self.attrs.keys():
            raise DTypeError(
                f"{self.name}: expected the attributes {list(self.attrs)}; got {list(attrs)}."
            )
        try:
            found = self._rule(self, *inputs, **attrs)
        except TypeError as error:
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
            raise DTypeError(f"{self.name}: it does not take {len(inputs)} inputs.") from None
        return found if isinstance(found, list) else (found,)

    def _kernel_dtype(self, dtype: DType) -> DType:
        """Return the dtype in which the op runs for arguments of `dtype`."""
        try:
            return self._promotion[dtype]
        except KeyError:
            remedy = "Take un.real or un.abs" if dtype.kind == "c" else "Convert it with astype"
            raise DTypeError(
                f"{self.name}: expected one of {names(self._promotion.kinds)}; got {dtype}. "
                f"{remedy}."
            ) from None

    def host_kernel(self, backend: str) -> Callable[..., Any] | None:
        """Return a function on NumPy arrays that stands in for a backend's missing kernel."""
        return None

    def _portable(self, backend: Context) -> Operation | None:
        """Return the fallback operation for a backend that has no kernel for the op, if any."""
        kernel = self.host_kernel(backend.name)
        return None if kernel is None else on_host(self.name, backend, kernel)

    def _interpreted(self, stack: Stack) -> Operation:
        """For an op that runs subgraphs: return an operation that runs them on `stack`."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {printable(self.name)}>"


def on_host(name: str, backend: Context, kernel: Callable[..., Any]) -> Operation:
    """Return an operation for `backend` that runs a kernel on NumPy arrays."""
    return OperationFrom(name, partial(_on_host, backend, kernel))


def _on_host(backend: Context, kernel: Any, inputs: Handles, attrs: Mapping[str, Any]) -> Handles:
    result = kernel(*[handle.numpy() for handle in inputs], **attrs)
    arrays = result if isinstance(result, tuple) else (result,)
    return beside(backend, inputs, tuple(map(backend.take_array, arrays)))


def get_definition(name: str) -> Definition:
    """Return the op that has a name, built in or custom, or raise `UnsupportedOpError`."""
    try:
        return DEFINITIONS[name]
    except (KeyError, TypeError):
        hint = did_you_mean(name, DEFINITIONS) if isinstance(name, str) else ""
        raise UnsupportedOpError(f"there is no op called {name!r}.{hint}") from None


def definition_of(name: str, backend: str) -> Definition:
    """Like `get_definition`, with an error that names the backend that was asked for the op."""
    if name not in DEFINITIONS:
        raise UnsupportedOpError(
            f"the {backend!r} backend has no op called {name!r}." + did_you_mean(name, DEFINITIONS)
        )
    return DEFINITIONS[name]


def fallback_operation(backend: Context, name: str) -> Operation:
    """Return the operation for an op that `backend` has no kernel for."""
    library = backend._functions
    if library is not None and backend._root and (call := library._operation(name, backend._root)):
        return call
    operation = definition_of(name, backend.name)._portable(backend)
    if operation is None:
        raise UnsupportedOpError(
            f"{name}: the {backend.name!r} backend lacks this primitive, which every backend must "
            "have. Run it on another backend, or add the kernel."
        )
    return operation
