"""Long programs take work in proportion to their length, and nothing recurses over them."""

import math
import sys

import pytest

import unified as un


def chain(x, length):
    for _ in range(length):
        x = un.sin(x)
    return x


def slope_of_chain(x, length):
    slope = 1.0
    for _ in range(length):
        slope, x = slope * math.cos(x), math.sin(x)
    return slope


def lines_run(fn):
    """Count lines rather than calls, so that a loop that calls nothing counts too."""
    count = 0

    def tracer(frame, event, argument):
        nonlocal count
        count += 1
        return tracer

    previous = sys.gettrace()
    sys.settrace(tracer)
    try:
        fn()
    finally:
        sys.settrace(previous)
    return count


@pytest.mark.parametrize("name", ["numpy", "graph"])
def test_a_chain_of_100_000_ops_differentiates(name):
    with un.backend(name):
        slope = un.grad(chain)(1.0, 100_000).item()
    assert slope == pytest.approx(slope_of_chain(1.0, 100_000), rel=1e-9, abs=0)


@pytest.mark.parametrize("name", ["numpy", "graph"])
@pytest.mark.parametrize(
    "differentiate",
    [un.grad, lambda fn: un.function(un.grad(fn)), lambda fn: un.grad(un.function(fn))],
    ids=["eager", "compiled gradient", "gradient of compiled"],
)
def test_the_work_grows_in_proportion_to_the_length(name, differentiate):
    def work(length):
        return lines_run(lambda: differentiate(chain)(un.asarray(1.0), length).item())

    with un.backend(name):
        work(2)  # fills the caches
        assert work(512) < 4.2 * work(128)


def test_a_chain_longer_than_the_recursion_limit_compiles(backend):
    length = sys.getrecursionlimit() + 200

    @un.function
    def count(x):
        for _ in range(length):
            x = x + 1
        return x

    value, slope = un.value_and_grad(count)(0.0)
    assert (value.item(), slope.item()) == (length, 1)
