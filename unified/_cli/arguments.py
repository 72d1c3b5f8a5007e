"""The grammar of the command line."""

import argparse
from contextlib import suppress
from typing import NoReturn

from unified import __version__
from unified._cli.status import WrongCall
from unified._distributed.settings import MAX_TIMEOUT
from unified._interface.plugins import BUILT_IN

_STATUSES = "Exit status: 0 passed, 1 failed, 2 wrong call."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WrongCall(f"{message}. See `{self.prog} --help`.")


def parser() -> argparse.ArgumentParser:
    """Return the parser. What it gives as `command` is the name of a module in this package."""
    root = _Parser(
        prog="unified",
        description="List the backends and the ops, print a saved graph, check a backend, or "
        "start a job of several processes.",
        epilog=_STATUSES,
        allow_abbrev=False,  # an abbreviation in a script would break when an option is added
    )
    root.add_argument("--version", action="version", version=f"unified {__version__}")
    commands = root.add_subparsers(title="commands", dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        description = f"{summary.capitalize()}."
        return commands.add_parser(name, help=summary, description=description, allow_abbrev=False)

    command("backends", "list the backends, with their devices and dtypes")
    command("ops", "list the ops, with their kinds, gradients and attributes")
    _add_show(command("show", "print a saved graph"))
    _add_conformance(command("conformance", "check the values, gradients and errors of backends"))
    _add_launch(command("launch", "run a script as several ranks on this machine"))
    return root


def _add_show(command: argparse.ArgumentParser) -> None:
    command.epilog = "Exit status: 0 shown, 1 bad file, 2 wrong call."
    command.add_argument("file", metavar="GRAPH_FILE", help="a path or an fsspec URL")
    command.add_argument("--dot", action="store_true", help="print a drawing for Graphviz")


def _add_conformance(command: argparse.ArgumentParser) -> None:
    command.epilog = _STATUSES
    command.add_argument(
        "--backend",
        action="append",
        dest="backends",
        metavar="NAME",
        help=f"a backend to check; repeat it for more (default: {', '.join(BUILT_IN)})",
    )
    command.add_argument(
        "--op",
        action="append",
        dest="ops",
        metavar="NAME",
        help="an op to check, 'programs' for random graphs of ops, or a part of unified.scipy, "
        "such as 'scipy.stats'; repeat it for more (default: all but 'scipy')",
    )
    command.add_argument(
        "--property",
        action="append",
        dest="properties",
        metavar="NAME",
        help="a property to check, such as value or gradient; repeat it for more (default: all)",
    )
    command.add_argument(
        "--examples",
        type=_whole_number,
        metavar="N",
        help="random calls per op, beside the fixed ones that always run (default: as run_suite)",
    )
    command.add_argument(
        "--seed",
        type=_whole_number,
        default=0,
        metavar="S",
        help="decides the random calls (default: 0)",
    )
    command.add_argument("--json", metavar="FILE", help="write the report as JSON")
    command.add_argument("--html", metavar="FILE", help="write the report as one web page")


def _add_launch(command: argparse.ArgumentParser) -> None:
    command.epilog = "Exit status: 0 all ranks passed, 1 a rank failed or was stuck, 2 wrong call."
    command.add_argument("-n", type=_count, required=True, metavar="N", help="how many ranks")
    command.add_argument(
        "--timeout",
        type=_seconds,
        metavar="SECONDS",
        help="how long a rank waits for the others (default: what the script gives initialize)",
    )
    command.add_argument(
        "--port", type=_port, default=0, help="the coordinator's, on loopback (default: a free one)"
    )
    command.add_argument("script", metavar="SCRIPT", help="a Python file")
    rest = command.add_argument("arguments", nargs=argparse.REMAINDER, help="for the script")
    rest.required = False  # or argparse lists them as missing, along with the script


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number, 1 or more; got {text!r}")
    return int(text)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 1 << 16:
        raise argparse.ArgumentTypeError(f"expected a port, up to 65535; got {text!r}")
    return int(text)


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= MAX_TIMEOUT:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected above 0, and up to {MAX_TIMEOUT}; got {text!r}")


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, 0 or more; got {text!r}")
    return int(text)
