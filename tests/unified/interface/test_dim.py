"""Arithmetic on named sizes."""

import contextlib
import itertools
import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unified as un
from unified._interface.dim import bounds, evaluated, maximum, minimum

N, M = un.Dim("n"), un.Dim("m")

expressions = st.recursive(
    st.sampled_from(["n", "m", 1, 2, 3]),
    lambda parts: (
        st.tuples(st.sampled_from([operator.add, operator.sub, operator.mul]), parts, parts)
        | st.tuples(st.just(operator.floordiv), parts, st.sampled_from(["n", "m", 2, 3]))
    ),
    max_leaves=6,
)

# A divisor is never 0 here, so names may be.
with_extremes = st.recursive(
    st.sampled_from(["n", "m"]) | st.sampled_from(["n", -3, 0, 1, 2, 5]),
    lambda parts: (
        st.tuples(
            st.sampled_from([operator.add, operator.sub, operator.mul, minimum, maximum]),
            parts,
            parts,
        )
        | st.tuples(
            st.sampled_from([operator.floordiv, operator.mod]),
            parts,
            st.sampled_from([2, 3, 4, -2, (operator.add, "m", 1), (maximum, "n", 1)]),
        )
        | st.tuples(
            st.sampled_from([operator.pow, operator.lshift, operator.rshift]),
            parts,
            st.integers(0, 2),
        )
    ),
    max_leaves=6,
)
ORDERS = [operator.lt, operator.le, operator.gt, operator.ge]


def _evaluate(expression, sizes):
    if isinstance(expression, tuple):
        op, left, right = expression
        return sizes.get(op, op)(_evaluate(left, sizes), _evaluate(right, sizes))
    return sizes.get(expression, expression)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (N + N, 2 * N),
        (N * M, M * N),
        ((N + 1) * (N - 1), N * N - 1),
        (N - N, 0),
        (3 - N + N, 3),
        (6 * N * M // (2 * M), 3 * N),
        ((N + 1) // 2, (1 + N) // 2),
    ],
)
def test_equal_sizes(left, right):
    assert (left, hash(left), type(left)) == (right, hash(right), type(right))


@pytest.mark.parametrize(("left", "right"), [(N, M), (N, 1), (N // 2 * 2, N), (N // M, M // N)])
def test_sizes_that_can_differ(left, right):
    assert left != right


@settings(max_examples=200)
@given(expressions, st.integers(1, 9), st.integers(1, 9))
def test_simplifying_keeps_the_value(expression, n, m):
    simplified = _evaluate(expression, {"n": N, "m": M})
    assert eval(str(simplified), {"n": n, "m": m}) == _evaluate(expression, {"n": n, "m": m})


def test_a_named_size_is_no_number():
    with pytest.raises(un.TraceError, match="by name only"):
        range(N)


def test_a_named_size_cannot_be_divided_by_zero():
    with pytest.raises(ZeroDivisionError):
        N // 0


@settings(max_examples=400)
@given(with_extremes, st.integers(0, 9), st.integers(0, 9))
def test_a_size_has_the_value_that_python_computes_and_keeps_to_its_bounds(expression, n, m):
    size = _evaluate(expression, {"n": N, "m": M})
    plain = {"n": n, "m": m, minimum: min, maximum: max}
    expected = _evaluate(expression, plain)
    assert evaluated(size, {"n": n, "m": m}) == eval(str(size), {"n": n, "m": m}) == expected
    for smallest in range(min(n, m, 2) + 1):
        least, most = bounds(size, smallest)
        assert least <= expected <= most


@settings(max_examples=150)
@given(with_extremes, with_extremes, st.sampled_from(ORDERS))
def test_a_comparison_is_answered_only_if_it_holds_for_all_numbers(left, right, compare):
    with contextlib.suppress(un.TraceError):
        answer = compare(*[_evaluate(side, {"n": N, "m": M}) for side in (left, right)])
        for n, m in itertools.product((0, 1, 2, 5, 50), repeat=2):
            plain = {"n": n, "m": m, minimum: min, maximum: max}
            assert compare(_evaluate(left, plain), _evaluate(right, plain)) == answer


def test_comparisons_that_no_number_changes_are_answered():
    assert all([N >= 0, N + 1 > N, N // 2 <= N, N % 3 < 3, minimum(N, M) <= M])


@pytest.mark.parametrize(
    ("size", "text"),
    [
        (-1 * N, "-n"),
        (3 - N, "3 - n"),
        (-2 * N * M, "-2*m*n"),
        (-(N // 2), "-(n // 2)"),
        ((N + 1) // 2, "(n + 1) // 2"),
        (N // (2 * M), "n // (2*m)"),
        (minimum(N - 1, 1), "min(2, n) - 1"),
    ],
)
def test_how_a_size_prints(size, text):
    assert (repr(size), f"{size}", f"{size:>20}") == (text, text, text.rjust(20))
