"""Only a user who asks for float64 makes a backend need it."""

from functools import partial
from itertools import islice

import numpy as np
import pytest

import unified as un
from tests.unified.interface.without_float64 import DOUBLES, WithoutFloat64, narrowed
from tests.unified.numpy_calls.cases import TRACEABLE
from tests.unified.numpy_calls.support import prepared
from unified import random
from unified.conformance import _fillers, _samples
from unified.conformance._records import RECORDS

NARROW = WithoutFloat64()
GIVE_FLOAT64 = {"normal_from_bits", "gumbel_from_bits"}
ASKING_FOR_FLOAT64 = ("dtype=complex", "np.ones(", "np.zeros(", "np.eye(")
LOGITS = np.float32(np.random.default_rng(0).normal(size=(200, 5)) + 1e6)
CHANCES = np.append(np.linspace(-0.1, 1.1, 499), np.nan)


@pytest.fixture(params=["eager", "compiled"])
def mode(request):
    """A decorator that leaves a function as it is, or compiles it; on the narrow backend."""
    with un.backend(NARROW):
        yield un.function if request.param == "compiled" else lambda fn: fn


def single_precision(examples):
    """Yield the examples that name no 64-bit float, with their arrays narrowed."""
    for example in examples:
        settings = [*example.args, *example.kwargs.values()]
        if not any(isinstance(x, np.dtype) and x in DOUBLES for x in settings):
            yield example.with_arrays(map(narrowed, example.arrays))


def gradient_of(fn):
    def total(floats, *inputs):
        given = [floats.get(index, x) for index, x in enumerate(inputs)]
        return sum(un.sum(abs(y)) for y in un.tree_leaves(fn(*given)))

    return lambda *xs: un.grad(total)({i: x for i, x in enumerate(xs) if x.dtype.kind in "fc"}, *xs)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("name", sorted(RECORDS.keys() - GIVE_FLOAT64))
def test_no_op_and_no_gradient_rule_needs_float64(name):
    record = RECORDS[name]
    dtypes = [x for x in (un.int64, un.float32, un.complex64) if x in record.dtypes]
    sources = [_samples.Planned(dtype, (2, 3), _fillers.ordinary, 1) for dtype in dtypes]
    smooth = [
        example
        for dtype in dtypes
        if record.smooth is not None and dtype.kind in "fc"
        for example in single_precision(islice(_samples.planned_smooth(record, dtype), 1))
    ]
    for example in [*single_precision([*map(record.sample, sources), *record.always[:3]]), *smooth]:

        def fn(*inputs, example=example):
            return example.call(record.function, inputs)

        wide = fn(*map(un.asarray, example.arrays)).numpy()
        with un.backend(NARROW):
            inputs = list(map(un.asarray, example.arrays))
            traced = un.function if record.can_trace else lambda fn: fn
            assert fn(*inputs).dtype == traced(fn)(*inputs).dtype == narrowed(wide).dtype
            if example in smooth and wide.dtype.kind in "fc":
                found = traced(gradient_of(fn))(*inputs)
                assert all(g.dtype == inputs[index].dtype for index, g in found.items())


def test_no_function_of_numpy_needs_float64():
    for case in TRACEABLE:
        fn, arrays = prepared(case)
        if not any(part in case for part in (*ASKING_FOR_FLOAT64, "astype(float")):
            with un.backend(NARROW):
                graph = un.make_graph(fn, {name: narrowed(x) for name, x in arrays.items()})
            made = {spec.dtype for node in graph.all_nodes() for spec in node.outputs}
            assert made.isdisjoint(DOUBLES), case


DRAWS = {
    "normal": lambda key: random.normal(key, 500, dtype="float32"),
    "half normal": lambda key: random.normal(key, 500, dtype="float16"),
    "uniform": lambda key: random.uniform(key, 500, low=0.1, high=0.7, dtype="float32"),
    "bernoulli": lambda key: random.bernoulli(key, 0.3, 500),
    "bernoulli of a tensor": lambda key: random.bernoulli(key, np.float32(CHANCES)),
    "categorical": lambda key: random.categorical(key, LOGITS),
    "dropout": lambda key: un.nn.dropout(key, LOGITS, 0.1),
    "dropout by a tensor": lambda key: un.nn.dropout(key, LOGITS, un.asarray(0.1, "float32")),
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_a_key_gives_the_same_bits(mode, draw):
    keys = random.split(random.key(5))
    with un.backend("numpy"):
        expected = np.stack([draw(key).numpy() for key in keys])
    for _ in range(4):  # so that plans are made
        np.testing.assert_array_equal(mode(draw)(keys[0]).numpy(), expected[0], strict=True)
    np.testing.assert_array_equal(mode(un.vmap(draw))(keys).numpy(), expected, strict=True)


def test_normal_variables_are_the_published_ones_rounded(mode):
    def summed(key):
        return un.scan(lambda total, _: (total + random.normal(key, 2), None), un.zeros(2), key)[0]

    expected = 2 * np.float32([0.061518658261291104, -0.7905977974348509])
    np.testing.assert_array_equal(mode(summed)(random.key(42)).numpy(), expected, strict=True)


@pytest.mark.parametrize("backend", ["numpy", NARROW])
def test_a_chance_keeps_all_its_digits(backend):
    fraction = 0.4267275666499091  # the first that this key gives
    with un.backend(backend), un.default_float("float32"):
        key = random.key(42)
        drawn = [random.bernoulli(key, p).item() for p in (fraction, np.nextafter(fraction, 1))]
    assert drawn == [False, True]


@pytest.mark.parametrize("dtype", ["int8", "uint64", "int64"])
def test_integers_are_rounded_as_numpy_does(mode, dtype):
    x = np.array([14, 25, 35, np.iinfo(dtype).max // 4096 + 7], dtype)
    found = mode(lambda x: un.round(x, -1))(x)
    np.testing.assert_array_equal(found.numpy(), np.round(x, -1), strict=True)


@pytest.mark.parametrize(
    ("stop", "num", "dtype"), [(1, 4, "float32"), (0.7, 9, "float16"), (2**40 + 1, 7, "int64")]
)
def test_linspace_gives_numpys_values(mode, stop, num, dtype):
    found = mode(partial(un.linspace, -1, stop, num, dtype=dtype))()
    np.testing.assert_array_equal(found.numpy(), np.linspace(-1, stop, num, dtype=dtype))
    assert found.dtype == dtype


def test_signed_and_unsigned_integers_compare_exactly(mode):
    signed, unsigned = np.array([-1, 2**62 + 1, 2**62]), np.full(3, 2**62 + 1, np.uint64)
    assert mode(lambda x, y: x < y)(signed, unsigned).tolist() == [True, False, True]


@un.default_float("float32")
def test_the_default_float_costs_a_float64_result_no_digits():
    found = un.linspace(0.1, 0.7, 4, dtype=float), un.fft.fftfreq(4, 0.1, dtype=float)
    for ours, numpys in zip(found, [np.linspace(0.1, 0.7, 4), np.fft.fftfreq(4, 0.1)], strict=True):
        np.testing.assert_allclose(ours.numpy(), numpys, rtol=1e-15)
    assert random.uniform(random.key(0), low=0.1, high=0.1, dtype=float).item() == 0.1


@pytest.mark.parametrize(
    ("ask", "remedy"),
    [
        (lambda x: un.astype(un.astype(x, "float64"), "float32"), "float32"),
        (lambda x: x * np.ones(2), "float32"),
        (lambda x: un.zeros(2, "complex128"), "complex64"),
        (lambda x: un.linspace(0, 1, 3, dtype=float), "float32"),
        (lambda x: random.normal(random.key(0), dtype=float), "float32"),
        (lambda x: un.cond(x[0] > 0, lambda: x.astype(float) > 0, lambda: x > 0), "float32"),
    ],
)
def test_asking_for_it_says_what_to_do(mode, ask, remedy):
    with pytest.raises(un.DTypeError, match=f"'narrow' backend has no .* Ask for {remedy} instead"):
        mode(ask)(un.ones(2))


def test_a_graph_from_another_backend_runs():
    draw = DRAWS["normal"]
    graph, expected = un.make_graph(draw, random.key(0)), draw(random.key(1)).numpy()
    with un.backend(NARROW):
        np.testing.assert_array_equal(graph(random.key(1)).numpy(), expected, strict=True)
