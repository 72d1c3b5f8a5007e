"""Groups of real processes."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.unified.distributed.jobs import LOOPBACK, finish, free_port, launch, python

HERE = Path(__file__).parent

REFUSALS = """
import socket, sys
import unified as un

def attempt(rank, port):
    try:
        un.distributed.initialize(f"127.0.0.1:{port}", 2, rank, timeout=0.5)
    except un.BackendError as error:
        print(error)

with socket.socket() as own:
    own.bind(("127.0.0.1", 0))
    port = own.getsockname()[1]
    attempt(1, port)
    own.listen()
    attempt(0, port)
if sys.argv[1] == "late":
    un.get_backend("jax").devices()
attempt(0, port)
print("size", un.distributed.size())
"""


def by_hand(stack, what, size, timeout):
    """Start ranks without the launcher. The last has the mishap."""
    address = f"{LOOPBACK}:{free_port()}"
    words = [HERE / "mishap.py", what, size - 1, address, size]
    return [stack.enter_context(python(*words, rank, timeout)) for rank in range(size)]


def test_two_ranks_with_two_devices_each():
    with launch("-n", 2, HERE / "on_ranks.py", "-x", devices=2) as job:
        status, output = finish(job)
    assert status == 0, output
    assert output.count(" passed") == 2


def test_the_survivors_of_a_death_get_an_error_find_each_other_and_exit():
    with ExitStack() as stack:
        for status, output in map(finish, by_hand(stack, "killed", 3, 5)[:2]):
            assert status == 0, output
            assert "caught data_parallel: a rank is " in output
            assert "caught barrier: the group broke earlier" in output
            assert "alive [0, 1]" in output


@pytest.fixture(scope="module")
def waits():
    """The outcomes of two cases that mostly wait, and so run side by side."""
    with ExitStack() as stack:
        alone = stack.enter_context(python("-c", REFUSALS, "alone"))
        return {"stuck": finish(by_hand(stack, "stuck", 2, 4)[0]), "alone": finish(alone)}


def test_a_stuck_peer_is_an_error_after_which_the_process_exits(waits):
    status, output = waits["stuck"]
    assert status == 0, output
    assert "caught data_parallel: a rank is stuck: it has not answered in 4 s" in output


def test_initialize_gives_up_on_a_rank_that_never_comes(waits):
    status, output = waits["alone"]
    assert status == 0, output
    assert "not all 2 ranks joined" in output


def test_initialize_refuses_a_bad_address_and_a_late_call():
    with python("-c", REFUSALS, "late") as process:
        status, output = finish(process)
    assert status == 0, output
    for text in ("cannot reach the coordinator", "is in use", "JAX has started already", "size 1"):
        assert text in output
