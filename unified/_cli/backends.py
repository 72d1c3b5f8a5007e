"""`unified backends`: what can run ops here."""

from argparse import Namespace

from rich.text import Text

import unified as un
from unified._cli.console import LiteralConsole, table
from unified._cli.status import Status, one_line
from unified._cli.streams import printable
from unified._interface import dtypes
from unified._interface.eager import IS_COMPILED
from unified._interface.plugins import BUILT_IN

_UNCOMPILED = "runs as Python. For quicker eager ops, install again with a C compiler"


def run(arguments: Namespace) -> Status:
    """List the backends. A broken one is listed too, with its error below the table."""
    errors: list[str] = []
    default: un.Context | None = None
    try:
        default = un.current_backend()
    except un.UnifiedError as error:
        errors.append(f"There is no default: {one_line(error)}")

    listing = table("Backend", "Source", "Devices", "Dtypes")
    for name in un.list_backends():
        label, source = printable(name), "built in" if name in BUILT_IN else "plugin"
        try:
            context = un.get_backend(name)
            devices = printable(", ".join(map(str, context.devices())))
            label += " (default)" if context is default else ""
            listing.add_row(label, source, devices, _dtypes(context))
        except Exception as error:  # a plugin's own methods may raise anything
            listing.add_row(label, source, Text("broken", "red"))
            errors.append(f"{label} is broken: {one_line(error)}")

    console = LiteralConsole()
    console.print(listing)
    console.print(f"The core {'is compiled' if IS_COMPILED else _UNCOMPILED}.", soft_wrap=True)
    for message in errors:
        console.print(f"\n{message}", soft_wrap=True)
    return Status.PASSED


def _dtypes(context: un.Context) -> str:
    return ", ".join(str(dtype) for dtype in dtypes.all_dtypes() if dtype in context.dtypes)
