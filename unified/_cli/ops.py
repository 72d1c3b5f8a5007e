"""`unified ops`: what a backend must implement, and what it gets for that."""

import re
from argparse import Namespace
from collections import Counter
from importlib import import_module
from typing import Any

import unified as un
from unified._autodiff.registry import not_differentiable
from unified._cli.console import LiteralConsole, table
from unified._cli.status import Status
from unified._interface.definitions import DEFINITIONS
from unified._tensor.composition import Composition

_KINDS = {
    "required primitive": "every backend has a kernel for it",
    "optional primitive": "a backend may leave it out",
    "composition": "made of other ops, unless a backend has a kernel for it",
    "control flow": "runs subgraphs; in a Python loop, unless a backend has a kernel for it",
    "plain function": "calls other ops; no backend sees its name",
}


def run(arguments: Namespace) -> Status:
    """List each primitive, and each op that the conformance suite has a record for."""
    records = import_module("unified.conformance._records").RECORDS
    names = sorted({*records, *un.primitives()})
    listing = table("Op", "Kind", "Gradient", "Attributes")
    for name in names:
        listing.add_row(name, _kind(name), _gradient(name, records.get(name)), _attributes(name))

    console = LiteralConsole()
    console.print(listing)
    console.print()
    counts = Counter(map(_kind, names))
    for kind, meaning in _KINDS.items():
        if counts[kind]:
            console.print(f"{kind} ({counts[kind]}): {meaning}")
    console.print("A gradient is the op's own rule, comes from its parts, or is none.")
    return Status.PASSED


def _kind(name: str) -> str:
    definition = DEFINITIONS.get(name)
    if isinstance(definition, un.Primitive):
        return "required primitive" if definition.required else "optional primitive"
    if definition is not None and definition.runs_subgraphs:
        return "control flow"
    return "composition" if isinstance(definition, Composition) else "plain function"


def _gradient(name: str, record: Any) -> str:
    if name in un.gradient_registry:
        return "none" if un.gradient_registry.lookup(name) is not_differentiable else "rule"
    is_primitive = isinstance(DEFINITIONS.get(name), un.Primitive)
    return "none" if is_primitive or record.smooth is None else "parts"


def _attributes(name: str) -> str:
    attrs = DEFINITIONS[name].attrs if name in DEFINITIONS else {}
    return "\n".join(f"{attr}: {_type_name(kind)}" for attr, kind in attrs.items())


def _type_name(kind: Any) -> str:
    """Return a type as one would write it: "dtype", and not "numpy.dtype[typing.Any]"."""
    text = kind.__name__ if isinstance(kind, type) else str(kind)
    return re.sub(r"\w+\.(?=\w)", "", text).replace("[Any]", "")
