"""Calls between Python and machine code, in both directions.

A program is a function of one *context*, and returns whether it has failed. Python's error is then
set. The context is a row of words: those below, and then where each argument's elements are.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

from .assembly import BOOL, I32, I64, POINTER, VOID, Register, Routine
from .machine import routine_address
from .threads import let_workers_rest

THREAD_STATE, CALLBACK, BUDGET, ARGUMENTS = range(4)

# A loop lets Python handle signals after so much work, which is some 10 ms.
WORK_PER_POLL = 1 << 26

# Where NumPy's C interface has an array's `data` and `flags`, and what the flags must say.
_DATA = object.__basicsize__
_FLAGS = _DATA + 6 * ctypes.sizeof(ctypes.c_void_p)
_CONTIGUOUS_AND_ALIGNED = 0x101
_METH_FASTCALL = 0x80


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p), ("function", ctypes.c_void_p), ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )  # fmt: skip


def as_builtin(address: int, *, releases_gil: bool) -> Callable[..., bool]:
    """Return a program as a built-in function of a callback and arrays. It does not own the code.

    That returns False, and does nothing, unless all arrays are contiguous and aligned. A call takes
    a tenth of the time of one through ctypes.
    """
    prototype = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    make = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
    # The function's `self` is one integer: the address, and in the lowest bit the flag.
    builtin: Callable[..., bool] = make(
        ctypes.byref(_definition()), address << 1 | releases_gil, None
    )
    return builtin


@cache
def _definition() -> Any:
    definition = _MethodDefinition(b"compiled", routine_address(_ENTER), _METH_FASTCALL, None)
    ctypes.pythonapi["Py_IncRef"](ctypes.py_object(definition))  # functions may outlive this module
    return definition


def _word(context: Register, index: int | Register) -> Register:
    return context.at(index, "i64")


def _write_enter(code: Register, objects: Register, count: Register) -> Register:
    function = code.function
    context = function.emit(POINTER, f"alloca i64, {count + ARGUMENTS}")
    with function.loop(1, count) as index:
        array = _word(objects, index).load(POINTER)
        flags = array.at(_FLAGS).load(I32) & _CONTIGUOUS_AND_ALIGNED
        with function.when(flags.differs(_CONTIGUOUS_AND_ALIGNED), rarely=True):
            function.leave(function.call("PyBool_FromLong", POINTER, count.like(0)))
            function.start(function.label())
        _word(context, index + (ARGUMENTS - 1)).store(array.at(_DATA).load(POINTER))
    _word(context, THREAD_STATE).store(code.like(0))
    _word(context, CALLBACK).store(objects.load(POINTER))
    _word(context, BUDGET).store(count.like(WORK_PER_POLL))
    number = function.call("PyLong_AsLongLong", I64, code)
    with function.when((number & 1).differs(0)):
        _word(context, THREAD_STATE).store(function.call("PyEval_SaveThread", POINTER))
    program = (number >> 1).cast("inttoptr", "ptr")
    has_failed = function.emit(BOOL, f"call i1 {program.name}({context})")
    _take_gil(context)
    with function.when(has_failed, rarely=True):
        function.leave(code.like(0))
        function.start(function.label())
    return function.call("PyBool_FromLong", POINTER, count.like(1))


def _take_gil(context: Register) -> Register:
    """Take Python's lock if the program has released it, and tell whether it had."""
    function, state = context.function, _word(context, THREAD_STATE).load(POINTER)
    with function.when(was_released := state.differs(0)):
        function.call("PyEval_RestoreThread", VOID, state)
    return was_released


def _release_gil(was_released: Register) -> None:
    with was_released.function.when(was_released):
        was_released.function.call("PyEval_SaveThread", POINTER)


def _write_poll(context: Register) -> Register:
    function = context.function
    _word(context, BUDGET).store(function.constant(I64, WORK_PER_POLL))
    was_released = _take_gil(context)
    status = function.call("PyErr_CheckSignals", I32)
    _release_gil(was_released)
    return status.differs(0)


def _write_call_host(context: Register, record: Register) -> Register:
    function = context.function
    let_workers_rest(function)
    was_released, has_failed = _take_gil(context), function.variable(function.constant(BOOL, True))
    address = function.call("PyLong_FromVoidPtr", POINTER, record)
    with function.when(address.differs(0)):
        callback = _word(context, CALLBACK).load(POINTER)
        result = function.call("PyObject_CallOneArg", POINTER, callback, address)
        has_failed.set(result.equals(0))
        for reference in (address, result):
            function.call("Py_DecRef", VOID, reference)
    _release_gil(was_released)
    return has_failed.get()


_ENTER = Routine("unified.enter", POINTER, (POINTER, POINTER, I64), _write_enter)
# Runs Python's signal handlers, and tells whether one has raised.
POLL = Routine("unified.poll", BOOL, (POINTER,), _write_poll)
# Calls the callback with the address of a record, and tells whether it has raised.
CALL_HOST = Routine("unified.call_host", BOOL, (POINTER, POINTER), _write_call_host)
