"""Checking the form of a long header before it is parsed.

Parsed JSON can take thirty times the memory of its text. These patterns allocate nothing, and
never backtrack.
"""

import re
from typing import Any

from unified._errors import FormatError
from unified._files.limits import METADATA_KEYS
from unified._interface.shapes import MAX_RANK

LONG_BYTES = 1 << 21  # anything shorter is parsed in a moment


def _listed(item: str, most: int | str = "") -> str:
    return rf"\s*+(?:{item}\s*+(?:,\s*+{item}\s*+){{0,{most}}}+)?+"


_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_IS = r"\s*+:\s*+"
_NUMBER = r"\d{1,20}+"
_FIELD = (
    rf'(?:"dtype"{_IS}"[A-Z]\w{{1,15}}+"|"shape"{_IS}\[{_listed(_NUMBER, MAX_RANK)}\]'
    rf'|"data_offsets"{_IS}\[\s*+{_NUMBER}\s*+,\s*+{_NUMBER}\s*+\])'
)
_ARRAY = rf"{_STRING}{_IS}\{{\s*+{_FIELD}(?:\s*+,\s*+{_FIELD}){{2}}\s*+\}}"
_PAIRS = _listed(_STRING + _IS + _STRING, METADATA_KEYS.most - 1)
_METADATA = rf'"__metadata__"{_IS}(?:null|\{{{_PAIRS}\}})'
_ARRAYS = rf"(?:\s*+{_ARRAY}\s*+,?+)*+"
_TABLE = rf"\{{{_ARRAYS}(?:\s*+{_METADATA}\s*+,?+{_ARRAYS})?+\s*+\}}\s*+".encode()

_FACTS = r'\{"checksum":"[0-9a-f]{8}","kind":"(\w{1,20})","version":(\d{1,9}),'
_SPEC = rf"\[{_STRING},\d++,(?:true|false)\]"
_STRUCTURES = {
    "tree": r'"structure":\{"tree":',
    "graph": rf'"structure":\{{"graph":\{{"name":{_STRING},"inputs":\[{_listed(_SPEC)}\],'
    r'"nodes":\[(?!\[[^"]|\{)',
}


def check_table(head: bytes, start: int) -> None:
    """Refuse a long header that holds more than arrays and strings of metadata."""
    if len(head) > LONG_BYTES and not re.compile(_TABLE).fullmatch(head, start):
        raise FormatError(
            "its header is damaged: expected a dtype, a shape and offsets for each array, and at "
            f"most {METADATA_KEYS.most} {METADATA_KEYS.what}"
        )


def opening_facts(text: str) -> dict[str, Any]:
    """Return the kind and the version from the start of our metadata.

    If a structure of that kind opens after them, it is given as None.
    """
    found = re.match(_FACTS, text)
    if found is None:
        return {}
    facts: dict[str, Any] = {"kind": found[1], "version": int(found[2]), "complex128": []}
    opening = _STRUCTURES.get(found[1])
    if opening and re.compile(opening).match(text, found.end()):
        facts["structure"] = None
    return facts
