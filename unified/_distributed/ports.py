"""Checking the coordinator's address first, since JAX kills a process that cannot use it."""

import errno
import socket
import time

from unified._errors import BackendError


def free_port(op: str, host: str, port: int) -> int:
    """Return `port` if this process could listen on it; for 0, one that the system picks."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with socket.create_server(address, family=family) as server:
            return int(server.getsockname()[1])
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise BackendError(
                f"{op}: port {port} on {host} is in use. Pick another, or end what is using it."
            ) from None
        raise BackendError(
            f"{op}: cannot listen on {host}:{port}: {error}. The coordinator must be an address "
            "of the host of rank 0."
        ) from None


def wait_for_listener(op: str, host: str, port: int, seconds: float) -> None:
    """Return once something accepts connections at an address."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            socket.create_connection((host, port), max(deadline - time.monotonic(), 0.1)).close()
            return
        except (OSError, UnicodeError) as error:
            if time.monotonic() >= deadline:
                raise BackendError(
                    f"{op}: cannot reach the coordinator at {host}:{port} within {seconds:g} s: "
                    f"{error}. Check that rank 0 has started, with the same address."
                ) from None
        time.sleep(0.05)
