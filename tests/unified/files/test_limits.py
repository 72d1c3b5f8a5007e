"""Each limit in docs/files.md. A file past one is refused before the work that it would cause."""

import sys

import pytest

import unified as un
from tests.unified.files.support import RawFile, spec


def refused(limit):
    return pytest.raises(un.FormatError, match=f"past the limit of {limit}")


def nested(wrap, levels, inner):
    for _ in range(levels):
        inner = wrap(inner)
    return inner


@pytest.fixture
def load_attribute(tagged, path, load_bytes):
    """Load a graph with inputs of the sizes "n" and "m", and some JSON text as an attribute."""
    un.make_graph(lambda x: tagged(x, a="here"), spec("n", "m")).save(path)
    raw = RawFile(path.read_bytes())

    def load(text):
        content = raw.packed(lambda whole: whole.replace('"here"', text.replace("'", '"')))
        return load_bytes(content).nodes[0].attrs["a"]

    return load


def test_the_header_is_not_read_if_it_is_too_long(path):
    with path.open("wb") as file:
        file.write((2**26 + 1).to_bytes(8, "little") + b"{")
        file.truncate(2**26 + 9)
    with pytest.raises(un.FormatError, match="takes 67108865 bytes; the limit is 67108864"):
        un.load_graph(path)


def test_nodes_are_counted_before_any_is_read(raw, load_bytes):
    raw.nodes[:] = [0] * 1_000_001
    with refused("1000000 nodes"):
        load_bytes(raw.packed())


def test_levels_of_subgraphs(reloaded, path, load_bytes):
    deepest = un.make_graph(nested(un.checkpoint, 32, un.negative), spec())
    assert reloaded(deepest)(2.0).item() == -2
    with refused("32 levels of subgraphs"):
        un.make_graph(un.checkpoint(deepest), spec()).save(path)
    raw = RawFile(path.read_bytes())
    inner = raw.structure["graph"]
    name, op, taken, made, _, source = inner["nodes"][0]
    node = [name, op, taken, made, {"body": {"graph": inner}}, source]
    raw.structure["graph"] = inner | {"nodes": [node]}
    with refused("32 levels of subgraphs"):
        load_bytes(raw.packed())


def test_levels_of_containers(load_attribute, tagged, path):
    assert load_attribute("[" * 32 + "1" + "]" * 32) == nested(lambda x: (x,), 32, 1)
    with refused("32 levels of containers"):
        load_attribute("[" * 33 + "1" + "]" * 33)
    deep = nested(lambda x: [x], 33, 1)
    for fn in (lambda x: tagged(x, a=deep), lambda x: deep):
        with refused("32 levels of containers"):
            un.make_graph(fn, spec()).save(path)


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("[", "]"), ("{'x':", "}"), ("{'complex':[0.0,", "]}"), ("{'size':[", "]}")],
)
def test_no_depth_of_json_overflows_the_stack(load_attribute, opening, closing):
    most = sys.getrecursionlimit()
    for levels in [*range(40, most - 100, 50), *range(most - 100, most, 4), 100_000]:
        with pytest.raises(un.FormatError):
            # Reading a level of tuples takes more of the stack than parsing it did.
            load_attribute("[" * 30 + opening * levels + "0" + closing * levels + "]" * 30)


def size(terms):
    return str({"size": terms})


def quotients(count):
    return [[1, ["//", [[1, "n"]], divisor]] for divisor in range(2, 2 + count)]


def many_terms(count):
    """With the "n" and the "m" of the input, `count` of them."""
    return str([{"size": [[1, ["//", [[1, "n"]], x]]]} for x in range(2, count)])


@pytest.mark.parametrize(
    ("text_for", "most", "what"),
    [
        (lambda n: str({"dict": [[key, 0] for key in range(n)]}), 10_000, "keys"),
        (lambda n: str({"int": f"{2**n - 1:x}"}), 8192, "bits"),
        (lambda n: size(quotients(n)), 8, "distinct quotients"),
        (lambda n: size([[1]] * n), 512, "terms and factors"),
        (many_terms, 4096, "distinct terms"),
    ],
    ids=["keys", "bits", "quotients", "parts", "terms"],
)
def test_the_most_that_an_attribute_holds(load_attribute, text_for, most, what):
    load_attribute(text_for(most))
    with refused(f"{most} {what}"):
        load_attribute(text_for(most + 1))


def test_the_length_of_the_name_of_a_size(reloaded):
    reloaded(un.make_graph(un.sin, spec("n" * 256)))
    with refused("256 characters"):
        reloaded(un.make_graph(un.sin, spec("n" * 257)))


def test_a_shape_whose_product_would_have_a_billion_terms(raw, load_bytes):
    raw.structure["types"].append(["int8", *[[[1, f"n{axis}"], [1]] for axis in range(30)]])
    with refused("256 terms in the product"):
        load_bytes(raw.packed())


def test_the_rank(raw, load_bytes):
    raw.structure["types"].append(["int8", *[1] * 65])
    with pytest.raises(un.FormatError, match="at most 64 sizes"):
        load_bytes(raw.packed())
