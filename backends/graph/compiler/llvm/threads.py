"""The threads that share the chunks of a large loop. They run no Python.

The caller takes chunks from the front and the workers from the back, so that a thread tends to get
the same elements in one loop after another. The caller waits only for chunks that were begun. A
worker spins for a moment after each job, and then sleeps on a lock.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from functools import cache

from ...._shared.compiling import allowed_threads
from ..loops.scheduling import MAX_CHUNKS
from .assembly import BOOL, I32, I64, POINTER, VOID, Function, Register, Routine
from .machine import processor, routine_address

# Where the words of the pool are, in bytes. Those that different threads write are far apart.
_BUSY, _WORKERS, _LEFT, _KERNEL, _ARGUMENTS, _RESTING, _DONE, _ASLEEP, _LOCKS = (
    0, 8, 128, 136, 144, 152, 256, 384, 1024
)  # fmt: skip
_POOL_BYTES = _LOCKS + 8 * MAX_CHUNKS
_SPINS, _SPINS_PER_YIELD = 1 << 14, 1 << 7  # some 0.4 ms in all

_starting = threading.Lock()


def _python(name: str, *parameters: type) -> Callable[..., int]:
    """Return a function of Python's C interface whose result is one word."""
    return ctypes.PYFUNCTYPE(ctypes.c_size_t, *parameters)((name, ctypes.pythonapi))


@cache
def _pool() -> int:
    """It is never freed, since a worker may still spin while Python exits."""
    return int(_python("PyMem_RawCalloc", ctypes.c_size_t, ctypes.c_size_t)(_POOL_BYTES, 1))


class Workers:
    """Starts the threads when a program first has work for them."""

    are_started = False

    @classmethod
    def start(cls) -> None:
        with _starting:
            if not cls.are_started:
                for number in range(min(allowed_threads(), MAX_CHUNKS) - 1):
                    if not _start_worker(number):
                        break
                    ctypes.c_int64.from_address(_pool() + _WORKERS).value = number + 1
                cls.are_started = True


def _start_worker(number: int) -> bool:
    word = ctypes.c_size_t
    lock = _python("PyThread_allocate_lock")()
    _python("PyThread_acquire_lock", word, ctypes.c_int)(lock, 1)
    word.from_address(_pool() + _LOCKS + 8 * number).value = lock
    thread = _python("PyThread_start_new_thread", word, word)(routine_address(_SERVE), number)
    return bool(ctypes.c_long(thread).value != -1)


def _forget_workers() -> None:
    """A child has none of its parent's threads."""
    global _starting
    _starting, Workers.are_started = threading.Lock(), False
    ctypes.memset(_pool(), 0, _POOL_BYTES)


_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)


def _word(function: Function, offset: int) -> Register:
    return function.constant(POINTER, _pool() + offset)


def _get(address: Register) -> Register:
    return address.function.emit(I64, f"load atomic i64, {address} seq_cst, align 8")


def _change(address: Register, how: str, value: int | Register) -> Register:
    operand = address.function.constant(I64, 0).like(value)
    return address.function.emit(I64, f"atomicrmw {how} {address}, {operand} seq_cst")


def _replace(address: Register, old: Register, new: Register) -> Register:
    """Set a word if it still holds `old`, and tell whether it did."""
    function = address.function
    pair = function.emit(VOID, f"cmpxchg {address}, {old}, {new} seq_cst seq_cst")
    return function.emit(BOOL, f"extractvalue {{i64, i1}} {pair.name}, 1")


def _ends(left: Register) -> tuple[Register, Register]:
    """One word holds the first chunk that is left, and the end of them."""
    return left & 0xFFFFFFFF, left >> 32


def _has_work(function: Function) -> Register:
    front, back = _ends(_get(_word(function, _LEFT)))
    return front < back


def _wait_a_moment(function: Function, spins: Register) -> None:
    if processor().is_x86:
        function.call("llvm.x86.sse2.pause", VOID)
    with function.when((spins & (_SPINS_PER_YIELD - 1)).equals(_SPINS_PER_YIELD - 1)):
        function.call("SwitchToThread" if os.name == "nt" else "sched_yield", I32)


def _run(kernel: Register, arguments: Register, chunk: Register) -> None:
    kernel.function.do(f"call void {kernel.name}({arguments}, {chunk})")


def _write_take(from_back: Register) -> None:
    """Run chunks until none is left. While a thread holds one, the job cannot change."""
    function = from_back.function
    with function.repeat() as stop_if:
        left = _get(_word(function, _LEFT))
        front, back = _ends(left)
        stop_if(front >= back)
        with function.when(
            _replace(_word(function, _LEFT), left, from_back.select(left - (1 << 32), left + 1))
        ):
            kernel, arguments = (_word(function, x).load(POINTER) for x in (_KERNEL, _ARGUMENTS))
            _run(kernel, arguments, from_back.select(back - 1, front))
            _change(_word(function, _DONE), "add", 1)


def _write_serve(number: Register) -> None:
    function = number.function
    asleep, spins = _word(function, _ASLEEP).at(number, "i64"), function.variable(number.like(0))
    with function.repeat():
        with function.when(_has_work(function)):
            _TAKE(function.constant(BOOL, True))
            spins.set(0)
        _wait_a_moment(function, spins.get())
        spins.set(spins.get() + 1)
        with function.when((spins.get() > _SPINS) | _get(_word(function, _RESTING)).differs(0)):
            # Whoever clears the flag releases the lock, so a job that starts now is not missed.
            _change(asleep, "xchg", 1)
            sleeps = function.variable(function.constant(BOOL, True))
            with function.when(_has_work(function)):
                sleeps.set(_change(asleep, "xchg", 0).equals(0))
            with function.when(sleeps.get()):
                lock = _word(function, _LOCKS).at(number, "i64").load(POINTER)
                function.call("PyThread_acquire_lock", I32, lock, function.constant(I32, 1))
            spins.set(0)


def _write_share(
    kernel: Register, arguments: Register, first: Register, end: Register, is_worth_it: Register
) -> None:
    function, zero, chunks = kernel.function, first.like(0), end - first
    workers = _get(_word(function, _WORKERS))
    has_workers = function.variable(function.constant(BOOL, False))
    with function.when(is_worth_it & (workers > 0)):
        has_workers.set(_replace(_word(function, _BUSY), zero, chunks.like(1)))
    with function.when(has_workers.get()):
        job = {_KERNEL: kernel, _ARGUMENTS: arguments, _DONE: zero, _RESTING: zero}
        for offset, value in job.items():
            _word(function, offset).store(value)
        _change(_word(function, _LEFT), "xchg", end << 32 | first)
        with function.loop(0, workers.intrinsic("smin", chunks - 1)) as number:
            _wake(number)
        _TAKE(function.constant(BOOL, False))
        spins = function.variable(zero)
        with function.repeat() as stop_if:
            stop_if(_get(_word(function, _DONE)).equals(chunks))
            _wait_a_moment(function, spins.get())
            spins.set(spins.get() + 1)
        _change(_word(function, _BUSY), "xchg", 0)
    # Alone, as when another caller has the workers.
    with function.when(~has_workers.get()), function.loop(first, end) as chunk:
        _run(kernel, arguments, chunk)


def _wake(number: Register) -> None:
    function = number.function
    asleep, lock = (_word(function, x).at(number, "i64") for x in (_ASLEEP, _LOCKS))
    with function.when(_get(asleep).differs(0)):
        is_ours_to_wake = _change(asleep, "xchg", 0).differs(0)
        with function.when(is_ours_to_wake):
            function.call("PyThread_release_lock", VOID, lock.load(POINTER))


def let_workers_rest(function: Function) -> None:
    """Emit a request to sleep at once. A spinning worker would take a core from BLAS."""
    _word(function, _RESTING).store(function.constant(I64, 1))


_TAKE = Routine("unified.take", VOID, (BOOL,), _write_take)
_SERVE = Routine("unified.serve", VOID, (I64,), _write_serve)
# Runs `kernel(arguments, chunk)` for each chunk of a range, and returns when all have ended.
SHARE = Routine("unified.share", VOID, (POINTER, POINTER, I64, I64, BOOL), _write_share)
