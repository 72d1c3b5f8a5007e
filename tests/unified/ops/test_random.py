"""The stream of the generator, its sameness on all backends, and its distributions."""

from itertools import permutations

import jax
import numpy as np
import pytest
from scipy import special, stats

import unified as un
from tests.unified.ops.support import assert_same
from unified import random
from unified._ops.random_bits import _random_bits
from unified._ops.random_floats import _normal_from_bits, normal_from_bits

FLOATS = ["bfloat16", "float16", "float32", "float64"]
COUNT = 100_000
SIGNIFICANCE = 1e-3


def test_the_published_answer_for_a_key_and_a_counter_of_zero(backend):
    assert random.split(random.key(0), 1).tolist() == [[0x6B200159, 0x99BA4EFE]]


def test_keys_are_those_of_jaxs_threefry():
    seed, count = 0x13198A2E_83707344, 70_000  # more than a block of the kernel
    with jax.enable_x64(True), jax.threefry_partitionable(True):
        keys = jax.random.split(jax.random.key(seed, impl="threefry2x32"), count)
        expected = np.asarray(jax.random.key_data(keys)).astype(np.int64)
    assert_same(random.split(random.key(seed), count), expected)


def test_the_generator_needs_only_required_primitives_on_int64():
    key = random.key(-3)
    required = {name for name, primitive in un.primitives().items() if primitive.required}
    seen = set()

    class Watching(un.WrapperContext):
        def wrap(self, operation):
            seen.add(operation.name)
            return operation

    with Watching():
        words = _random_bits._body(key, shape=(5,))
    assert seen - {"identity"} <= required - {"astype"}
    assert_same(words & 0xFFFFFFFF, random.split(key, 5)[:, 1].numpy())


def test_the_stream_never_changes():
    key = random.key(42)
    assert random.split(key).tolist() == [[1832780943, 270669613], [64467757, 2916123636]]
    assert random.uniform(key, 2).tolist() == [0.4267275666499091, 0.015010069515314584]
    assert random.uniform(key, 2, low=-1, high=2, dtype=un.float32).tolist() == [
        0.2801826000213623,
        -0.9549698233604431,
    ]
    assert random.normal(key, 2).tolist() == [0.061518658261291104, -0.7905977974348509]
    assert random.integers(key, -5, 1000, 4).tolist() == [423, 572, 686, 642]
    assert random.bernoulli(key, 0.5, 4).tolist() == [True, True, False, False]
    assert random.categorical(key, np.zeros((4, 9))).tolist() == [3, 4, 7, 1]
    assert random.permutation(key, 6).tolist() == [2, 5, 4, 3, 1, 0]


def words_near_ties(count):
    """Return words whose normal variables are all but halfway between two float32, and the ends."""
    rng = np.random.default_rng(0)
    radial = rng.integers(1, 2**52, count) * 2 + 1
    radius = np.sqrt(-2 * np.log(radial / 2**53))
    near = (radius * rng.uniform(-0.9, 0.9, count)).astype(np.float32)
    halfway = near + np.spacing(near).astype(float) / 2
    angular = np.rint(np.arcsin(halfway / radius) / 2 / (np.pi / 4) * 2**52).astype(np.int64)
    ends = np.array([0, -1, 2**63 - 1, -(2**63), -(2**62), -(2**62) - 2**12, 2**62, 2**11])
    pairs = zip((radial, angular), np.meshgrid(ends, ends), strict=True)
    return [np.concatenate([words << 11, corners.ravel()]) for words, corners in pairs]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_kernels_of_normal_give_the_bits_of_its_definition(mode, dtype):
    words = words_near_ties(17_000)  # more than a block of NumPy's kernel
    with un.backend("numpy"):
        expected = _normal_from_bits._body(*map(un.asarray, words)).numpy().astype(dtype)
    found = mode(lambda *x: un.astype(normal_from_bits(*x), dtype))(*map(un.asarray, words))
    assert found.numpy().tobytes() == expected.tobytes()


def draws(seed, low, high, logits):
    key, shape = random.key(seed), logits.shape
    return [
        *[random.uniform(key, shape, low=low, high=high, dtype=dtype) for dtype in FLOATS],
        random.uniform(key, shape) + low,
        random.normal(key, shape) + low,
        random.normal(key, shape, dtype=un.float16),
        random.integers(key, -seed, 2**62 + 1, shape),
        random.bernoulli(key, high / 4, shape),
        random.categorical(key, logits),
        random.permutation(key, shape[0]),
    ]


def test_every_backend_gives_the_same_bits(mode):
    arguments = un.asarray(7), -0.3, 1.1, un.asarray(np.linspace(0, 9, 6000).reshape(-1, 3) % 2)
    with un.backend("numpy"):
        expected = draws(*arguments)
    for index, (actual, wanted) in enumerate(zip(mode(draws)(*arguments), expected, strict=True)):
        assert actual.dtype == wanted.dtype
        assert actual.numpy().tobytes() == wanted.numpy().tobytes(), index


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_never_reaches_high_and_is_even_among_few_floats(dtype):
    eps = un.finfo(dtype).eps
    values = random.uniform(random.key(1), COUNT, low=1, high=1 + 4 * eps, dtype=dtype)
    steps, counts = np.unique((values.numpy().astype(float) - 1) / eps, return_counts=True)
    assert steps.tolist() == [0, 1, 2, 3]
    assert stats.chisquare(counts).pvalue > SIGNIFICANCE
    assert un.max(random.uniform(random.key(1), COUNT, dtype=dtype)) < 1


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_spans_all_finite_floats(dtype):
    limit = un.finfo(dtype).max
    values = random.uniform(random.key(2), 2000, low=-limit, high=limit, dtype=dtype)
    assert (
        stats.kstest(values.numpy().astype(float) / limit, "uniform", (-1, 2)).pvalue > SIGNIFICANCE
    )


@pytest.mark.parametrize("high", [3.0, 1.0])
def test_uniform_is_differentiable_in_its_bounds(high):
    key = random.key(3)
    fractions = random.uniform(key, (4, 2)).numpy()
    gradient = un.grad(lambda a, b: un.sum(random.uniform(key, [4, 2], low=a, high=b)), (0, 1))
    for_low, for_high = gradient(np.ones(2), high)
    assert_same(for_low, (1 - fractions).sum(0), ulps=8)
    assert_same(for_high, fractions.sum(), ulps=8)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("draw", "law"), [(random.uniform, stats.uniform), (random.normal, stats.norm)]
)
def test_continuous_distributions(draw, law, dtype):
    values = draw(random.key(4), COUNT, dtype=dtype).numpy().astype(float)
    assert stats.kstest(values, law.cdf).pvalue > SIGNIFICANCE
    assert stats.pearsonr(values[1:], values[:-1]).pvalue > SIGNIFICANCE
    in_tails = np.sum((values < law.ppf(0.001)) | (values > law.isf(0.001)))
    assert stats.binomtest(in_tails, COUNT, 0.002).pvalue > SIGNIFICANCE


def test_related_keys_give_unrelated_numbers():
    keys = [random.key(0), random.key(1), random.key(2**32), *random.split(random.key(0), 3)]
    correlations = np.corrcoef([random.normal(key, 10_000) for key in keys])
    assert abs(correlations - np.eye(len(keys))).max() < 0.04


@pytest.mark.parametrize(
    ("low", "high"), [(-2, 4), (0, 3 * 2**61), (-(2**63), 2**62), (-(2**63), 2**63 - 1)]
)
def test_integers_are_even_in_their_high_and_low_digits(low, high):
    # A remainder of 64 bits would favour the start of a wide range, and a product some digits.
    offsets = random.integers(random.key(5), low, high, 30_000).numpy().astype(object) - low
    assert 0 <= offsets.min() <= offsets.max() < high - low
    for digits in (offsets * 6 // (high - low), offsets % 3):
        assert stats.chisquare(np.bincount(digits.astype(int))).pvalue > SIGNIFICANCE


def test_bernoulli_has_a_probability_per_column():
    p = np.array([0, 1, 0.01, 0.7])
    counts = random.bernoulli(random.key(6), p, (COUNT, 4)).numpy().sum(0)
    assert all(
        stats.binomtest(k, COUNT, q).pvalue > SIGNIFICANCE for k, q in zip(counts, p, strict=True)
    )


@pytest.mark.parametrize(
    ("logits", "weights"),
    [
        ([0, -np.inf, 2, -3], special.softmax([0, -np.inf, 2, -3])),
        ([-np.inf, 1e17, 1e17, 0], [0, 0.5, 0.5, 0]),
        ([-np.inf, -1e308, -np.inf, -1e308], [0, 0.5, 0, 0.5]),
        ([np.inf, 5, np.inf, -np.inf], [0.5, 0, 0.5, 0]),
    ],
)
def test_categorical_follows_the_softmax(logits, weights):
    rows, weights = un.broadcast_to(un.asarray(logits)[:, None], (4, 20_000)), np.array(weights)
    counts = np.bincount(random.categorical(random.key(7), rows, axis=0), minlength=4)
    assert not counts[weights == 0].any()
    assert stats.chisquare(counts[weights > 0], weights[weights > 0] * 20_000).pvalue > SIGNIFICANCE


def test_every_permutation_is_as_likely():
    orders = [
        tuple(random.permutation(key, 3).tolist()) for key in random.split(random.key(8), 900)
    ]
    counts = [orders.count(order) for order in permutations(range(3))]
    assert sum(counts) == 900
    assert stats.chisquare(counts).pvalue > SIGNIFICANCE


def test_a_traced_seed_does_not_retrace():
    key_for = un.function(random.key)
    for seed in (0, -1, 2**40):
        assert_same(key_for(un.asarray(seed)), random.key(seed).numpy())
    assert key_for.trace_count == 1


@pytest.mark.parametrize(
    ("key", "error", "remedy"),
    [
        (0, un.ShapeError, "un.random.key"),
        (np.zeros(2), un.DTypeError, "un.random.key"),
        (np.zeros((2, 2), np.int64), un.ShapeError, "Take one of them"),
    ],
)
def test_a_wrong_key_says_what_to_do(key, error, remedy):
    with pytest.raises(error, match=f"random.normal: expected a key.*{remedy}"):
        random.normal(key)
