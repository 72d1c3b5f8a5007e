"""What a file may hold, so that no file can make loading take long or recurse deeply."""

from typing import Any, NamedTuple

from unified._errors import FormatError


class Limit(NamedTuple):
    """An upper limit on the number of something in a file."""

    most: int
    what: str

    def check(self, count: int) -> None:
        """Raise if a count is beyond the limit."""
        if count > self.most:
            raise FormatError(f"it is past the limit of {self.most} {self.what}")


NODES = Limit(1_000_000, "nodes, subgraphs included")
SUBGRAPH_DEPTH = Limit(32, "levels of subgraphs")
VALUE_DEPTH = Limit(32, "levels of containers in an attribute or a tree")
# Keys with one hash take quadratic time. Python salts the hashes of strings.
DICT_KEYS = Limit(10_000, "keys in a dict that are not strings")
INT_BITS = Limit(8192, "bits in an int")  # Python refuses to print a much longer one
METADATA_KEYS = Limit(100_000, "strings of metadata")

INDEX_BYTES = Limit(1 << 26, "bytes in the index of a checkpoint")
INDEX_PARTS = Limit(1_000_000, "commas and opening brackets in the index of a checkpoint")
SHARDS = Limit(10_000, "shards")

# Shape rules multiply sizes out and compare them, in time that is exponential in these.
SIZE_NESTED = Limit(8, "distinct quotients and minima in a size")
SIZE_PARTS = Limit(512, "terms and factors in a size")
SHAPE_TERMS = Limit(256, "terms in the product of a shape's sizes")
DISTINCT_TERMS = Limit(4096, "distinct terms in the sizes of a graph")
SIZE_NAME = Limit(256, "characters in the name of a size")


def malformed(what: str, data: Any) -> FormatError:
    """Return the error for a part of a file's structure."""
    return FormatError(f"expected {what}; got {data!r:.60}")
