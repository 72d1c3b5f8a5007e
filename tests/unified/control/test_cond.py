import numpy as np
import pytest

import unified as un


def test_only_the_branch_that_is_taken_can_fail(mode):
    table = un.asarray([1.0, 2.0])
    pick = mode(lambda i: un.cond(i < 2, lambda: table[i], lambda: -table[i - 3]))
    assert [pick(un.asarray(i)).item() for i in (1, 3)] == [2, -1]
    with pytest.raises(un.BoundsError, match="index 6 is out of range"):
        pick(un.asarray(9))


def test_a_check_in_a_branch_is_made_though_nothing_uses_it(mode):
    @mode
    def check(i):
        un.cond(i > 0, lambda: [un.ones(2)[i], None][1], lambda: None)

    check(un.asarray(-7))
    with pytest.raises(un.BoundsError):
        check(un.asarray(7))


def test_the_other_branch_does_not_poison_the_gradient(mode):
    slope = mode(un.grad(lambda x: un.cond(x > 0, un.sqrt, un.negative, x)))
    assert [slope(un.asarray(x)).item() for x in (4.0, -1.0)] == [0.25, -1]


def test_a_number_takes_the_dtype_of_the_other_branch(mode):
    x = un.asarray(3, un.float32)
    for first, second in [(lambda: 0, lambda: x), (lambda: x, lambda: 0.5)]:
        choose = mode(lambda p, first=first, second=second: un.cond(p, first, second))
        assert {choose(un.asarray(p)).dtype for p in (True, False)} == {un.float32}


def test_a_branch_updates_a_variable_only_when_taken(mode):
    count = un.Variable(0)
    bump = mode(lambda p: un.cond(p, lambda: count.assign_add(1) * 1, lambda: count * 1))
    assert [bump(un.asarray(p)).item() for p in (True, False, True)] == [1, 1, 2]
    assert count.item() == 2


def test_a_source_that_no_branch_uses_is_unconnected(backend):
    x, y = un.asarray(2.0), un.asarray(3.0)
    fn = un.function(lambda: un.cond(y > 0, lambda: (x * x, y * 1), lambda: (x, y * 2)))
    with un.GradientTape() as tape:
        tape.watch([x, y])
        first, _ = fn()
    dx, dy = tape.gradient(first, [x, y], unconnected="none")
    assert (dx.item(), dy) == (4, None)


@pytest.mark.parametrize(
    ("other", "error", "message"),
    [
        (lambda x: x[:1], un.ShapeError, r"float64\[2\] and float64\[1\]"),
        (lambda x: x > 0, un.DTypeError, r"float64\[2\] and bool\[2\]"),
        (lambda x: (x, x), un.ShapeError, "one structure"),
    ],
)
def test_traced_branches_must_agree(other, error, message):
    with pytest.raises(error, match=message):
        un.function(lambda x: un.cond(x[0] > 0, un.sin, other, x))(np.ones(2))


def test_it_is_one_node_with_two_subgraphs():
    graph = un.make_graph(lambda p, x: un.cond(p, un.sin, un.cos, x), np.array(True), np.ones(2))
    (node,) = graph.nodes
    assert node.op == "cond"
    assert [node.attrs[key].nodes[0].op for key in ("if_true", "if_false")] == ["sin", "cos"]


def test_a_result_that_is_an_input_is_not_overwritten(backend):
    @un.function
    def fn(x):
        a, b = x + 1, x + 2
        chosen = un.cond(x[0] > 0, lambda: a * 0 + a, lambda: b)
        return un.exp(b), chosen

    assert fn(-np.ones(2))[1].tolist() == [1, 1]


def test_the_branch_that_is_not_taken_may_fail_in_any_way(backend):
    def factorial(n):
        return un.cond(n <= 1, lambda: 1, lambda: n * factorial(n - 1))

    assert un.cond(True, lambda: 1.0, lambda: 1 / 0) == 1
    assert factorial(un.asarray(4)) == 24


def test_two_numbers_give_a_number(mode):
    scaled = mode(lambda x: x * un.cond(x > 0, lambda: 1.0, lambda: 2.0))(un.asarray(-3, "float32"))
    assert (scaled.dtype, scaled.item()) == (un.float32, -6)


def test_a_number_that_does_not_fit_is_refused(mode):
    pick = mode(lambda x: un.cond(x > 0, lambda: 300, lambda: x))
    assert pick(un.asarray(-1, un.int8)) == -1
    with pytest.raises(un.DomainError, match="300 does not fit int8"):
        pick(un.asarray(1, un.int8))


def test_a_mapped_choice_serves_an_empty_named_batch(backend):
    choose = un.vmap(lambda x: un.cond(x > 0, un.sin, un.cos, x))
    graph = un.make_graph(choose, un.TensorSpec(("batch",), "float64"))
    assert graph(np.zeros(0)).shape == (0,)
    np.testing.assert_allclose(graph(np.array([0.0, 1.0])), [1, np.sin(1)])


def test_a_lane_that_skips_a_branch_adds_nothing_to_a_shared_gradient(mode):
    @un.custom_gradient
    def decaying(w, x):
        return w * x, lambda g: [g * x + 100, None]

    def total(w):
        each = un.vmap(lambda x: un.cond(x > 1.5, lambda: decaying(w, x), lambda: x))
        return each(un.asarray([1.0, 2.0, 3.0])).sum()

    assert mode(un.grad(total))(un.asarray(1.0)) == 102 + 103
