"""Starting jobs on loopback, and seeing that nothing of them is left."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

LOOPBACK = "127.0.0.1"
PATIENCE = 120  # only ends a test that would hang


def free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


@contextmanager
def python(*words, devices=1):
    """Start Python, with both its outputs in one pipe. It is killed at the end of the block."""
    process = subprocess.Popen(
        [sys.executable, *map(str, words)],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


def launch(*words, devices=1):
    return python("-m", "unified", "launch", *words, devices=devices)


def finish(process):
    """Return the status, and the output that has not been read."""
    output = process.communicate(timeout=PATIENCE)[0]
    return process.returncode, output


def read_until(process, text, count=1):
    """Return the output so far, once `text` has come `count` times. It reads nothing ahead."""
    output = b""
    while output.count(text.encode()) < count or not output.endswith(b"\n"):
        byte = os.read(process.stdout.fileno(), 1)
        assert byte, output.decode()
        output += byte
    return output.decode()


def survivors(pids):
    """Return those of the processes that still run, once the system has had time to end them."""
    assert pids
    deadline = time.monotonic() + 5
    while (running := list(filter(_is_running, pids))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return running


def _is_running(pid):
    try:
        os.kill(int(pid), 0)
        with open(f"/proc/{pid}/stat") as status:  # an orphan may stay a zombie in a container
            return status.read().rpartition(") ")[2][0] != "Z"
    except ProcessLookupError:
        return False
    except FileNotFoundError:
        return not os.path.isdir("/proc/self")
