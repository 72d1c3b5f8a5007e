"""The `unified` command. Each subcommand is a module here, with a `run` that returns the status."""

import sys
from collections.abc import Sequence
from importlib import import_module

from unified._cli import streams
from unified._cli.arguments import parser
from unified._cli.status import Status, WrongCall, one_line
from unified._errors import UnifiedError


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, by default that of the process, and return its exit status."""
    streams.escape_what_cannot_be_encoded()
    try:
        status = _run(argv)
        sys.stdout.flush()  # so that a closed pipe shows here, and not as Python exits
    except BrokenPipeError:
        streams.discard_what_cannot_be_written()
        status = Status.CLOSED_PIPE
    return int(status)


def _run(argv: Sequence[str] | None) -> int:
    try:
        try:
            arguments = parser().parse_args(argv)
        except SystemExit:  # argparse has answered --help or --version
            return Status.PASSED
        # Loaded by name, so that no command pays for what another imports.
        status: int = import_module(f"{__name__}.{arguments.command}").run(arguments)
    except (WrongCall, UnifiedError) as error:
        print(f"unified: error: {one_line(error)}", file=sys.stderr)
        return Status.WRONG_CALL
    except KeyboardInterrupt:
        print("unified: interrupted", file=sys.stderr)
        return Status.INTERRUPTED
    return status
