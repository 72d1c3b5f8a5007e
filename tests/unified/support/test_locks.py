from concurrent.futures import ThreadPoolExecutor

from tests.interrupts import after_each_interrupt
from unified._support.locks import new_lock


def test_ctrl_c_never_leaves_a_lock_shut():
    lock = new_lock()

    def work():
        with lock, lock:
            pass

    def is_open():
        return lock.acquire(blocking=False) and lock.release() is None

    with ThreadPoolExecutor(1) as other:
        assert all(after_each_interrupt(work, lambda: other.submit(is_open).result()))
