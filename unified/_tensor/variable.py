"""Variables: tensors that hold a model's state."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, NoReturn, Self

from unified._errors import MeaningWarning, NotFoundError, TraceError
from unified._interface.context import TensorHandle
from unified._interface.spec import describe
from unified._interface.stack import active_stack
from unified._primitives.markers import ASSIGN, STOP_GRADIENT
from unified._support.source import at, warn_user
from unified._support.trees import flatten
from unified._tensor.access import Unavailable, present_handle
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, operand, promoted_dtype
from unified._tensor.gate import declare_ordinary
from unified._tensor.tensor import Tensor, TensorLike, box
from unified._tensor.updates import update


class Variable(Tensor):
    """A tensor that tapes watch unasked, if it is trainable. Its shape and dtype are fixed.

    Every update in place is an `assign`, and passes no gradient to the new value. The gradient of
    a variable is the sum over all its reads.
    """

    __slots__ = ("trainable", "name")
    __module__ = "unified"

    _is_variable: ClassVar[bool] = True

    def __init__(self, value: TensorLike, trainable: bool = True, name: str | None = None) -> None:
        _refuse_in_trace()
        if isinstance(trainable, str) and name is None:  # as in Variable(x, "w")
            trainable, name = True, trainable
        self._fill(apply(STOP_GRADIENT, as_tensor("Variable", value))._handle)
        self.trainable = bool(trainable)
        self.name = name

    def assign(self, value: TensorLike) -> Self:
        """Replace the value with one of the same shape, cast as `+=` would; return the variable."""
        value = operand("assign", value)
        update("assign", self, lambda x: as_tensor("assign", value, promoted_dtype(x, value)))
        return self

    def assign_add(self, value: TensorLike) -> Self:
        """Add `value` in place, and return the variable."""
        update("assign_add", self, lambda x: x + value)
        return self

    def assign_sub(self, value: TensorLike) -> Self:
        """Subtract `value` in place, and return the variable."""
        update("assign_sub", self, lambda x: x - value)
        return self

    def destroy(self) -> None:
        """Let go of the value now. From then on, reading or assigning it is a `NotFoundError`."""
        if active_stack().trace is not None:
            raise TraceError(f"destroy: a compiled function cannot destroy a variable.{at()}")
        self._handle = _Destroyed(self)

    def __copy__(self) -> Self:
        _refuse_in_trace()
        return self._standing_for(apply(STOP_GRADIENT, self)._handle)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = self.__copy__()
        getattr(twin, "__dict__", {}).update(copy.deepcopy(getattr(self, "__dict__", {}), memo))
        return twin

    def __reduce__(self) -> tuple[object, ...]:
        arguments = (type(self), self.numpy(), self.trainable, self.name)
        return _restore, arguments, getattr(self, "__dict__", None)

    def __str__(self) -> str:
        return repr(self) if type(self._handle) is _Destroyed else super().__str__()

    def __repr__(self) -> str:
        name = "" if self.name is None else f", name={self.name!r}"
        if type(self._handle) is _Destroyed:
            return f"Variable(destroyed {describe(self)}{name})"
        return self._shown("Variable", name + ("" if self.trainable else ", trainable=False"))

    def _standing_for(self, handle: TensorHandle) -> Self:
        stand_in = super()._standing_for(handle)
        stand_in.trainable, stand_in.name = self.trainable, self.name
        return stand_in


class _Destroyed(TensorHandle):
    context = Unavailable("destroyed")

    def __init__(self, variable: Variable) -> None:
        self.shape, self.dtype, self._name = variable.shape, variable.dtype, variable.name

    @property
    def native(self) -> NoReturn:
        self.numpy()

    def numpy(self) -> NoReturn:
        which = "a variable" if self._name is None else f"the variable {self._name!r}"
        raise NotFoundError(f"{which} ({describe(self)}) has been destroyed. Make a new one.{at()}")


def _passed_on_later(name: str) -> Callable[..., Any]:
    """Return a method that updates a `VariableArgument`, and after its call the variable too."""

    def method(self: VariableArgument, *args: Any, **kwargs: Any) -> Any:
        if self._left_for is not None:
            getattr(self._left_for, name)(*args, **kwargs)
        return getattr(Variable, name)(self, *args, **kwargs)

    return method


class VariableArgument(Variable):
    """What a transformed function gets for a variable. Gradients pass through its updates."""

    __slots__ = ("_left_for",)

    _is_variable: ClassVar[bool] = False

    __copy__, __deepcopy__ = Tensor.__copy__, Tensor.__deepcopy__  # type: ignore[assignment]
    __reduce__ = Tensor.__reduce__

    # A backward function that closes over it may update it after the call.
    assign, assign_add, assign_sub = map(_passed_on_later, ["assign", "assign_add", "assign_sub"])
    __setitem__, _augmented = map(_passed_on_later, ["__setitem__", "_augmented"])

    def __init__(self, variable: Variable, handle: TensorHandle) -> None:
        self._fill(handle)
        self.trainable, self.name = variable.trainable, variable.name
        self._left_for: Variable | None = None

    def _standing_for(self, handle: TensorHandle) -> Any:
        return VariableArgument(self, handle)


declare_ordinary(Variable, VariableArgument)


def with_updates_kept(
    fn: Callable[[], Any], originals: Sequence[Any], given: Sequence[Tensor], *, cut: bool = False
) -> Any:
    """Call `fn`, which has `given` in place of some arguments. Pass on updates to variables.

    With `cut`, no tape sees into `fn`, so its updates pass gradients as those of a variable do.
    """
    if VariableArgument not in map(type, given):
        return fn()
    pairs: list[Any] = list(zip(originals, given, strict=True))
    pairs = [(x, y) for x, y in pairs if type(y) is VariableArgument]
    before = [(present_handle(variable), argument._handle) for variable, argument in pairs]
    result = fn()
    for (variable, argument), (seen, start) in zip(pairs, before, strict=True):
        if argument._handle is not start:
            new = apply(ASSIGN, apply(STOP_GRADIENT, argument), variable) if cut else argument
            update("assign", variable, partial(_with_update, new, seen, box(start)))
        argument._left_for = variable
    # One that is returned must not pose as the variable.
    leaves, structure = flatten(result, ordered=True)
    ids = {id(argument) for _, argument in pairs}
    if ids.isdisjoint(map(id, leaves)):
        return result
    return structure.unflatten([box(present_handle(x)) if id(x) in ids else x for x in leaves])


def _with_update(argument: Tensor, seen: TensorHandle, start: Tensor, variable: Tensor) -> Tensor:
    if present_handle(variable) is seen:
        return argument.copy()
    warn_user(
        "a variable was updated through an argument of this call, and meanwhile under another name "
        "or by another thread. Neither saw the other's update, and it gets the sum of the two. "
        "Close over the variable to update it in several places.",
        MeaningWarning,
    )
    return variable + (argument - start)


def _refuse_in_trace() -> None:
    if active_stack().trace is not None:
        raise TraceError(
            "Variable: a compiled function cannot create a variable, since its Python code does "
            f"not run at every call. Create it outside, and close over it.{at()}"
        )


def _restore(kind: type[Variable], *arguments: Any) -> Variable:
    """Make a variable of a subclass again, whose constructor may take other arguments."""
    variable = Tensor.__new__(kind)
    Variable.__init__(variable, *arguments)
    return variable
