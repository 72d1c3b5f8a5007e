"""Letting go of an object on the thread that made it.

SciPy lists SuperLU's memory by thread, and never frees factors that die on another one. XLA calls
kernels from threads that come and go, so each step of a training loop would leak a factorisation.
"""

import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

_left_for_main: list[Any] = []


class Owned:
    """Holds what `make` returns. Keep no reference to `value` for longer than to this."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._held: list[Any] = []
        if _is_main():
            _left_for_main.clear()
            weakref.finalize(self, _drop_on_main, self._held).atexit = False
            self._held.append(make())
            return
        failures: SimpleQueue[BaseException | None] = SimpleQueue()
        released: SimpleQueue[None] = SimpleQueue()
        arguments = make, self._held, failures, released
        keeper = threading.Thread(target=_keep, args=arguments, name="unified-superlu", daemon=True)
        keeper.start()
        # At exit too: SciPy leaves a stray exception if a thread ends while its factors live.
        weakref.finalize(self, _dismiss, keeper, released)
        if (failure := failures.get()) is not None:
            raise failure

    @property
    def value(self) -> Any:
        return self._held[0]


def _is_main() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def _drop_on_main(held: list[Any]) -> None:
    if not _is_main():
        _left_for_main.extend(held)
    held.clear()


def _dismiss(keeper: threading.Thread, released: SimpleQueue[None]) -> None:
    released.put(None)
    if threading.get_ident() != keeper.ident:
        keeper.join()


def _keep(
    make: Callable[[], Any],
    held: list[Any],
    failures: SimpleQueue[BaseException | None],
    released: SimpleQueue[None],
) -> None:
    try:
        held.append(make())
    except BaseException as error:
        failures.put(error)
        return
    failures.put(None)
    released.get()
    held.clear()
