"""A checkpoint in several safetensors files, with a JSON index that says which holds each array."""

import re
from collections import defaultdict

from unified._errors import FormatError
from unified._files import container, header, limits
from unified._files.limits import malformed
from unified._files.places import Place
from unified._interface.dtypes import Array

# Nothing that a path or a URL could read as a way to another folder.
_FILE_NAME = re.compile(r"(?![. ]*\Z|~)[^/\\:%?#]{1,255}")


def shards_of(place: Place) -> dict[str, set[str]] | None:
    """Return the names of the arrays in each shard, or None if the file is no index."""
    if not place.file_name.endswith(".json"):
        return None
    with place.reading() as file:
        start = file.read(header.LENGTH_BYTES)
        if start[4:] == bytes(4):  # a header's length: `save` takes any name
            return None
        text = start + file.read(limits.INDEX_BYTES.most)
    limits.INDEX_BYTES.check(len(text))
    limits.INDEX_PARTS.check(sum(map(text.count, b",[{")))
    match index := header.parsed(text, "its text"):
        case {"weight_map": dict(weight_map)}:
            shards = defaultdict(set)
        case _:
            raise malformed("the index of a checkpoint, with a weight_map", index)
    for name, shard in weight_map.items():
        if not (isinstance(shard, str) and shard.isprintable() and _FILE_NAME.fullmatch(shard)):
            raise malformed("the name of a file in the same folder as a shard", shard)
        shards[shard].add(name)
    limits.SHARDS.check(len(shards))
    return shards


def read_shards(
    index: Place, shards: dict[str, set[str]], form: container.Format
) -> dict[str, Array]:
    """Return the arrays of all shards. Each must hold just those that the index gives it."""
    arrays: dict[str, Array] = {}
    for shard, names in shards.items():
        place = index.beside(shard)
        with container.explained("read its shard", place):
            found = container.read(place, form, or_foreign=True).arrays
            if lacking := names - found.keys():
                raise FormatError(f"it lacks the array {min(lacking)!r:.200}")
            if extra := found.keys() - names:
                raise FormatError(f"the index does not list its array {min(extra)!r:.200} for it")
        arrays |= found
    return arrays
