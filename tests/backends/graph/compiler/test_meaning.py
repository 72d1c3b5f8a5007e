"""Machine code rounds as the user wrote it, and fails as NumPy does."""

import math

import numpy as np
import pytest

import unified as un

pytestmark = pytest.mark.usefixtures("on_graph")

RNG = np.random.default_rng(0)
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", [1, 3, 1000])
def test_each_operation_rounds_once(dtype, size):
    def fn(a, b, c):
        return a * b - b * a, a * b + c, (a + 1e8) - 1e8, a / 3, a / 49 * 49, a * 0.1 * 10

    arrays = RNG.normal(size=(3, size)).astype(dtype)
    for found, expected in zip(un.function(fn)(*arrays), fn(*arrays), strict=True):
        np.testing.assert_array_equal(found.numpy(), expected, strict=True)


@pytest.mark.parametrize(("dtype", "error"), [("float32", 1.2e-7), ("float64", 2e-14)])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((3_000_000,), 0), ((1_000_000, 3), 0), ((3, 1_000_000), 1), ((200_000, 40), 0),
        ((2, 300_000, 7), 1), ((30_000, 2, 100), (0, 2)),
    ],
)  # fmt: skip
@pytest.mark.parametrize("is_named", [False, True])
def test_a_long_sum_stays_accurate(dtype, error, shape, axis, is_named):
    x = np.full(shape, 0.1, dtype)
    spec = un.TensorSpec(["n" if is_named and n > 1000 else n for n in shape], dtype)
    total = un.make_graph(lambda x: un.sum(x, axis), spec)(x).numpy()
    exact = math.fsum([float(x.flat[0])] * (x.size // total.size))
    np.testing.assert_allclose(total.astype(np.float64), exact, rtol=error)


@pytest.mark.parametrize("shape", [(100_000,), (100_000, 40)])
@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan])
def test_a_long_sum_keeps_an_infinity(shape, special):
    x = np.ones(shape)
    x[777] = special
    np.testing.assert_array_equal(un.function(lambda x: un.sum(x, 0))(x).numpy(), x.sum(0))


def test_a_long_running_sum_of_float32_does_not_drift():
    x = np.full(1_000_000, 0.1, np.float32)
    expected = np.cumsum(x, dtype=np.float64)
    np.testing.assert_allclose(un.function(un.cumulative_sum)(x).numpy(), expected, rtol=1.2e-7)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_never_trap(dtype):
    info = np.iinfo(dtype)
    edges = np.array([info.min, info.max, 0, 1, 2, 7, info.bits, info.max - 1], dtype)
    a, b = (x.ravel() for x in np.meshgrid(*[np.concatenate([edges, -edges])] * 2))

    def fn(a, b):
        return a // b, a % b, a // 0, a % 0, a << b, a >> b, abs(a), a * b

    with np.errstate(all="ignore"):
        for found, expected in zip(un.function(fn)(a, b), fn(a, b), strict=True):
            np.testing.assert_array_equal(found.numpy(), expected, strict=True)


@pytest.mark.parametrize(
    "exponent", [-64, -13, -4, -3, -2.5, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 3, 4.5, 5.5, 6, 7, 12, 64]
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_constant_exponent(exponent, dtype):
    info = np.finfo(dtype)
    any_size = RNG.choice([-1, 1], 5000) * 2 ** RNG.uniform(info.minexp - 20, info.maxexp - 1, 5000)
    special = 0, -0.0, 1, -1, np.inf, -np.inf, np.nan
    x = np.array([*special, *RNG.normal(0, 2, 5000), *any_size], dtype)
    with np.errstate(all="ignore"):
        expected = np.power(x, np.full_like(x, exponent))
    found = un.function(lambda x: x**exponent)(x).numpy()
    np.testing.assert_allclose(found, expected, rtol=4 * info.eps, atol=4 * info.smallest_subnormal)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_remainder_of_floats_is_exact(dtype):
    b = (RNG.normal(size=30_000) * 10.0 ** RNG.integers(-30, 20, 30_000)).astype(dtype)
    multiples = np.round(
        RNG.normal(size=30_000)
        * 10.0 ** RNG.integers(0, 17, 30_000).clip(0, np.arange(30_000) // 1000)
    )
    a = np.nextafter(
        (multiples * b).astype(dtype), RNG.choice([-np.inf, 0, np.inf], 30_000).astype(dtype)
    )
    for x in (a, (multiples * b).astype(dtype)):
        for found, expected in zip(un.function(divmod)(x, b), divmod(x, b), strict=True):
            assert found.numpy().tobytes() == expected.tobytes()


@pytest.mark.parametrize("index", [5, -6, 2**32 + 1, -(2**63)])
def test_a_bad_index_in_a_loop_raises_at_the_users_line_and_changes_nothing(index):
    total = un.Variable(np.zeros(5))

    @un.function
    def fn(indices):
        def step(state, i):
            total[i] += 1.0
            return state, None

        un.scan(step, 0, indices)

    with pytest.raises(un.BoundsError, match=rf"(?s)index {index} .*total\[i\] \+= 1.0"):
        fn(np.array([0, 1, index, 2]))
    assert total.tolist() == [0] * 5
    fn(np.array([0, -1, 0, 2]))
    assert total.tolist() == [2, 0, 1, 0, 1]


def test_a_bad_index_is_clamped_on_request():
    x, indices = np.arange(100.0), np.tile([-(10**12), -3, 4, 10**12], 20)
    found = un.function(lambda x, i: x[i], check_bounds=False)(x, indices)
    assert found.tolist() == [0, 97, 4, 99] * 20


@pytest.mark.parametrize("op", ["gather", "scatter", "scatter_add"])
@pytest.mark.parametrize("count", [(), (3,), (1000,)])
@pytest.mark.parametrize("rows", [0, 50])
@pytest.mark.parametrize("is_constant", [False, True])
def test_a_file_without_its_checks_stays_inside_its_arrays(op, count, rows, is_constant, tmp_path):
    bad = np.full(count, 10**15)

    def unchecked(x, index):
        index = un.asarray(bad) if is_constant else index
        inputs = [x, index] if op == "gather" else [x, un.ones((*count, 2)), index]
        (handle,) = un.current_backend().operation(op).execute(*[y.handle for y in inputs])
        return un.Tensor(handle)

    x = np.zeros((rows, 2))
    un.make_graph(unchecked, x, bad).save(tmp_path / "graph")
    with pytest.raises(un.BoundsError, match="out of range"):
        un.load_graph(tmp_path / "graph")(x, bad)


def test_an_executable_refuses_other_shapes(on_graph):
    run = on_graph.compile(un.make_graph(un.exp, np.zeros(1000)))
    with pytest.raises(un.ShapeError):
        run(un.zeros(10).handle)
    with pytest.raises(un.DTypeError):
        run(un.zeros(1000, un.float32).handle)


@pytest.mark.parametrize("side", [200_000, 1 << 21])
def test_a_size_that_cannot_be_allocated(side):
    count = un.Variable(0)

    @un.function
    def fn(x):
        count.assign_add(1)
        return un.arange(side)[:, None] + x * un.arange(side)

    with pytest.raises(MemoryError):
        fn(un.asarray(1.0))
    assert count.item() == 0


def test_a_branch_that_is_not_taken_needs_no_memory():
    def fn(x, is_dense):
        return un.cond(is_dense, lambda: un.sum(un.sort(x[:, None] * x, axis=0)), lambda: un.sum(x))

    assert un.function(fn)(np.ones(200_000), un.asarray(False)).item() == 200_000


def test_a_long_chain_of_lookups():
    table, symbols = RNG.integers(20, size=(20, 5)), RNG.integers(5, size=400)

    def walk(table, symbols):
        state = 0
        for k in range(len(symbols)):
            state = table[state, symbols[k]]
        return state

    assert un.function(lambda x: walk(un.asarray(table), x))(symbols).item() == walk(table, symbols)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T,
        lambda x: x[::-1, ::-2],
        lambda x: x[3:, 5:],
        lambda x: un.broadcast_to(x[0], (500, 400)),
        lambda x: un.broadcast_to(x[0, 0], (500, 400)),
    ],
)
@pytest.mark.parametrize("rows", [4, 300])
def test_inputs_that_are_views(view, rows):
    def fn(x):
        return x, x.T, un.sum(x, axis=0), x @ x.T, un.scan(lambda a, b: (a + b, b), x[0], x)[1]

    x, compiled = view(un.asarray(RNG.integers(9, size=(rows, 400)).astype(float))), un.function(fn)
    with un.backend("numpy"):
        expected = fn(un.asarray(x.numpy()))
    for given in (x, un.asarray(np.ascontiguousarray(x.numpy())), x):
        for found, wanted in zip(compiled(given), expected, strict=True):
            np.testing.assert_array_equal(found.numpy(), wanted.numpy())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("m", "k", "n"), [(259, 301, 263), (777, 256, 290), (256, 600, 257)])
def test_products_of_medium_size(dtype, m, k, n):
    def fn(a, b, a_t, b_t):
        return a @ b, a_t.T @ b, a @ b_t.T, a_t.T[::-1] @ b[:, ::-1], a[:, ::-1] @ b_t[::-1].T

    a, b = (RNG.integers(-9, 9, shape).astype(dtype) for shape in ((m, k), (k, n)))
    arrays = a, b, a.T.copy(), b.T.copy()
    for found, expected in zip(un.function(fn)(*arrays), fn(*arrays), strict=True):
        np.testing.assert_array_equal(found.numpy(), expected, strict=True)


def test_a_large_view_is_not_copied():
    x = un.broadcast_to(un.arange(100_000.0), (100_000, 100_000))
    assert un.function(lambda x: x[5, :3] * 2)(x).tolist() == [0, 2, 4]


@pytest.mark.parametrize("dtype", ["float16", "complex64", "complex128"])
def test_other_dtypes_go_through_loops_and_branches(dtype):
    def fn(xs, scale):
        def step(state, x):
            z, total = state
            z = un.cond(total > 1, lambda: z * x, lambda: z + x)
            return (z, total + un.sum(scale)), z[::-1]

        return un.scan(step, (xs[0], 0.0), xs)

    arrays = RNG.uniform(0.5, 1, (6, 50)).astype(dtype), np.full(40, 0.01)
    with un.backend("numpy"):
        expected = un.tree_leaves(fn(*map(un.asarray, arrays)))
    for found, wanted in zip(un.tree_leaves(un.function(fn)(*arrays)), expected, strict=True):
        np.testing.assert_allclose(found.numpy(), wanted.numpy(), rtol=1e-6, strict=True)


def test_a_custom_op_in_a_loop_may_keep_its_input_and_call_compiled_code():
    kept, double = [], un.function(lambda x: 2 * x)

    def kernel(x):
        kept.append(x)
        with un.backend("graph"):
            return double(x).numpy()

    op = un.define_op("compiler_keeping", {"numpy": kernel}, replace=True)
    fn = un.function(lambda x: un.scan(lambda x, _: (op(x + 1), None), x, None, 3)[0])
    assert fn(np.zeros(100)).tolist() == [14] * 100
    assert [x[0] for x in kept] == [1, 3, 7]


@pytest.mark.parametrize("op", ["cholesky", "solve", "det", "slogdet", "inv"])
def test_a_small_matrix_that_fails_spoils_only_itself(op, loops):
    a = RNG.normal(size=(5, 3, 3))
    a = a @ a.mT + np.eye(3)
    a[1], a[2, 2, 0], a[3, 1, 1] = 1, np.nan, np.inf
    fn = (lambda a: un.linalg.solve(a, a[0])) if op == "solve" else getattr(un.linalg, op)
    with un.backend("numpy"):
        expected = un.tree_leaves(fn(un.asarray(a)))
    for found, wanted in zip(un.tree_leaves(un.function(fn)(a)), expected, strict=True):
        np.testing.assert_allclose(found.numpy(), wanted.numpy(), rtol=1e-13, atol=1e-14)
    assert "numpy" not in loops(fn, a)
