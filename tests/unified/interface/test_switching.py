"""Choosing the backend."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import unified as un


def _where_ops_run():
    return un.exp(un.asarray(0.0)).backend


def _python(code, default):
    return subprocess.run(
        [sys.executable, "-c", f"import sys, unified as un\n{code}"],
        env={**os.environ, "UNIFIED_BACKEND": default},
        capture_output=True,
        text=True,
    )


@pytest.fixture
def restored_default():
    before = un.current_backend()
    yield
    un.set_default_backend(before)


def test_there_is_one_context_per_name(backend):
    assert un.get_backend(backend.name) is backend is un.current_backend()
    assert backend.name in un.list_backends()
    assert _where_ops_run() == backend.name


def test_blocks_nest_and_are_undone_by_an_exception(backend):
    def fail():
        with un.backend("graph"), un.backend(un.get_backend("numpy")):
            raise KeyError(_where_ops_run())

    with pytest.raises(KeyError, match="numpy"):
        fail()
    assert _where_ops_run() == backend.name


def test_as_a_decorator_also_when_it_recurses(backend):
    @un.backend("graph")
    def descend(depth):
        below = descend(depth - 1) if depth else []
        return [*below, _where_ops_run()]

    assert descend(2) == ["graph"] * 3
    assert (descend.__name__, _where_ops_run()) == ("descend", backend.name)


def test_each_task_has_its_own_backend():
    async def work():
        await asyncio.sleep(0)
        return _where_ops_run()

    async def main():
        tasks = [un.backend(name)(work)() for name in ("graph", "jax", "numpy")]
        return await asyncio.gather(*tasks)

    assert asyncio.run(main()) == ["graph", "jax", "numpy"]


def test_a_tensor_from_elsewhere_is_adopted(mode, backend):
    tensors = [un.backend(name)(un.asarray)(2.0) for name in ("numpy", "graph", "jax")]
    product = mode(lambda a, b, c: a * b * c)(*tensors)
    assert (product.backend, product.item()) == (backend.name, 8)
    assert [x.backend for x in tensors] == ["numpy", "graph", "jax"]


@pytest.mark.usefixtures("restored_default")
def test_the_default_is_for_all_threads_and_a_block_for_one():
    with un.backend("jax"), ThreadPoolExecutor(1) as pool:
        un.set_default_backend("graph")
        assert (_where_ops_run(), pool.submit(_where_ops_run).result()) == ("jax", "graph")
    assert _where_ops_run() == "graph"


@pytest.mark.parametrize("choose", [un.backend, un.get_backend, un.set_default_backend])
def test_a_bad_name_changes_nothing(choose):
    before = un.current_backend()
    with pytest.raises(un.NotFoundError, match=r"'nunpy'.*numpy, graph, jax"):
        choose("nunpy")
    with pytest.raises(un.DTypeError):
        choose(None)
    assert un.current_backend() is before


@pytest.mark.parametrize(("setting", "expected"), [("graph", "graph"), ("", "numpy")])
def test_the_environment_sets_the_default_and_jax_stays_unloaded(setting, expected):
    code = "print(un.function(un.grad(un.sin))(0.0).backend, 'jax' in sys.modules)"
    assert _python(code, setting).stdout.split() == [expected, "False"]


def test_a_bad_name_in_the_environment():
    assert "NotFoundError: UNIFIED_BACKEND" in _python("un.ones(1)", "nunpy").stderr
