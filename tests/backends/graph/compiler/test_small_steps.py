"""Loops over small values, whose steps are packed into vectors and run without their guards."""

import random
import sys

import numpy as np
import pytest

import unified as un
from unified import extend

EDGES = 0.0, -0.0, np.inf, -np.inf, np.nan
STEPS = 5

# Each is exactly rounded, so machine code must give NumPy's bits.
OPS = (
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a / b,
    lambda a, b: 1 / a,
    lambda a, b: -a,
    lambda a, b: -a + -a,
    lambda a, b: -a * 3,
    lambda a, b: un.sqrt(abs(a)),
    lambda a, b: un.square(a),
    lambda a, b: un.where(a > b, a, 2),
    lambda a, b: un.maximum(a, b),
    lambda a, b: un.astype(un.astype(a, un.float32) / 3, a.dtype),
    # The sign of these zeros is not specified, so they must not reach a division.
    lambda a, b: un.multiply_no_nan(a, b) + 1,
    lambda a, b: un.multiply_no_nan(-a, 1 / b) - 1,
    lambda a, b: extend.apply("divide_keeping_zeros", a, b) + 1,
    lambda a, b: un.sum(un.reshape(a, (-1,))[:2]) + 1,
    lambda a, b: un.reshape(a, (-1,))[-1],
    lambda a, b: un.flip(a),
    lambda a, b: un.concat([un.reshape(a, (-1,))[1:], un.reshape(b, (-1,))[:1]]) if a.ndim else b,
)


def random_step(seed):
    def step(state, row):
        choose, (vector, other, number), (x, index) = random.Random(seed), state, row
        results = []
        for twin in (vector, other):  # alike, so that there is something to pack
            values = [x, number, vector[index], twin]
            same = random.Random(seed if choose.random() < 0.8 else seed + len(results))
            for _ in range(same.randint(2, 12)):
                values.append(same.choice(OPS)(same.choice(values[-3:]), same.choice(values)))
            results += [un.broadcast_to(y, vector.shape) for y in (values[-1], values[-2])]
        choose.shuffle(results)
        return (results[0], choose.choice([results[1], vector]), results[2][0]), results[3]

    return step


def random_arguments(seed):
    rng = np.random.default_rng(seed)
    dtype, width = rng.choice(["float64", "float32"]), rng.integers(1, 5)

    def values(*shape):
        is_edge = rng.random(shape) < (0.15 if seed % 2 else 0)
        return np.where(is_edge, rng.choice(EDGES, shape), rng.normal(size=shape)).astype(dtype)

    rows = values(STEPS, width), rng.integers(0, width, STEPS)
    return (values(width), values(width), values()), rows


def check(seed):
    def loop(state, rows):
        return un.scan(random_step(seed), state, rows)

    with un.backend("numpy"):
        expected = loop(*random_arguments(seed))
    with un.backend("graph"):
        found = un.function(loop)(*random_arguments(seed))
    for a, b in zip(un.tree_leaves(found), un.tree_leaves(expected), strict=True):
        np.testing.assert_array_equal(a.numpy(), b.numpy(), f"seed {seed}")


@pytest.mark.parametrize("seed", range(30))
def test_a_random_step_equals_numpy(seed):
    check(seed)


def test_alike_divisions_share_one_instruction():
    def loop(a, b):
        return un.scan(lambda x, _: ((1 / x[0] + 1, 2 / x[1] + 1), None), (a, b), length=50)[0]

    graph = un.make_graph(loop, np.float64(1), np.float64(1))
    assert un.get_backend("graph").stages(graph).llvm.count("fdiv") == 1
    with un.backend("graph"):
        np.testing.assert_allclose(graph(np.float64(1), np.float64(1)), [(1 + 5**0.5) / 2, 2])


def test_a_masked_branch_leaves_the_gradient_of_a_loop_finite():
    def total(xs):
        return un.scan(lambda s, x: (s + un.where(x > 0, un.sqrt(x), 0), None), 0.0, xs)[0]

    with un.backend("graph"):
        gradient = un.function(un.grad(total))(np.array([4.0, -1.0, 0.0, 16.0]))
    assert gradient.tolist() == [0.25, 0, 0, 0.125]


if __name__ == "__main__":  # a longer run, over a range of seeds
    for seed in range(*map(int, sys.argv[1:])):
        check(seed)
