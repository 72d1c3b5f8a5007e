"""Arithmetic on named sizes."""

import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unified as un

N, M = un.Dim("n"), un.Dim("m")

expressions = st.recursive(
    st.sampled_from(["n", "m", 1, 2, 3]),
    lambda parts: (
        st.tuples(st.sampled_from([operator.add, operator.sub, operator.mul]), parts, parts)
        | st.tuples(st.just(operator.floordiv), parts, st.sampled_from(["n", "m", 2, 3]))
    ),
    max_leaves=6,
)


def _evaluate(expression, sizes):
    if isinstance(expression, tuple):
        op, left, right = expression
        return op(_evaluate(left, sizes), _evaluate(right, sizes))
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
