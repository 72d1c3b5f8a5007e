"""`unified show`: print a saved graph."""

import sys
from argparse import Namespace

from unified._cli.status import Status, WrongCall, one_line
from unified._errors import FormatError
from unified._files.graphs import read_graph


def run(arguments: Namespace) -> Status:
    """Print the graph as a program or as a drawing. Its custom ops need not be defined."""
    try:
        graph = read_graph(arguments.file, needs_ops=False)
    except FormatError as error:
        print(f"unified: error: {one_line(error)}", file=sys.stderr)
        return Status.FAILED
    except FileNotFoundError:
        raise WrongCall(f"cannot read {arguments.file!r}: there is no such file.") from None
    except (OSError, ValueError, ImportError) as error:  # the last two: fsspec lacks the protocol
        reason = getattr(error, "strerror", None) or error
        raise WrongCall(f"cannot read {arguments.file!r}: {reason}.") from None
    print(graph.to_dot().rstrip("\n") if arguments.dot else graph)
    return Status.PASSED
