"""`unified launch`: start the ranks of a job on this machine, and end them together."""

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from unified._cli.gpus import gpus_of_ranks
from unified._cli.job import Job
from unified._cli.ranks import verdict
from unified._cli.status import Status, WrongCall
from unified._distributed import launcher_link as link
from unified._distributed.ports import free_port

_LOOPBACK = "127.0.0.1"


def run(arguments: Namespace) -> int:
    """Run the script once for each rank. Nothing that it started is left when this returns."""
    if os.name != "posix":
        raise WrongCall("launch needs process groups, which this system lacks.")
    if not os.path.exists(arguments.script):
        raise WrongCall(f"there is no script {arguments.script!r}.")
    command = [sys.executable, os.path.abspath(arguments.script), *arguments.arguments]
    environment = _environment(arguments)
    with _caught_signals() as caught, Job() as job:
        for number, gpus in enumerate(gpus_of_ranks(environment, arguments.n)):
            own = {**environment, **gpus, link.PROCESS_ID: str(number)}
            job.start(command, own, arguments.timeout)
        cause = None
        while not (caught or cause or all(rank.status == 0 for rank in job.ranks)):
            job.watch()
            cause = verdict(job.ranks)
    if caught:
        how = "interrupted" if caught[0] == signal.SIGINT else f"got {caught[0].name}"
        print(f"unified: {how}. All ranks have been ended.", file=sys.stderr)
        return 128 + caught[0]
    if cause:
        print(f"unified: error: {cause}. All ranks have been ended.", file=sys.stderr)
        return Status.FAILED
    return Status.PASSED


def _environment(arguments: Namespace) -> dict[str, str]:
    port = free_port("launch", _LOOPBACK, arguments.port)
    environment = {
        "PYTHONUNBUFFERED": "1",  # or what a killed rank printed would be lost
        **os.environ,
        link.COORDINATOR: f"{_LOOPBACK}:{port}",
        link.NUM_PROCESSES: str(arguments.n),
    }
    if arguments.timeout is not None:
        environment[link.TIMEOUT] = str(arguments.timeout)
    if {"grpc_proxy", "https_proxy", "http_proxy"} & environment.keys():
        environment["no_grpc_proxy"] = _LOOPBACK  # gRPC would send even loopback through them
    return environment


@contextmanager
def _caught_signals() -> Iterator[list[signal.Signals]]:
    """Only note the signals that end a job, so that a second one cannot cut the clean-up short."""
    caught: list[signal.Signals] = []
    wanted = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        wanted.append(signal.SIGHUP)
    before = {
        number: signal.signal(number, lambda got, _: caught.append(signal.Signals(got)))
        for number in wanted
    }
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
