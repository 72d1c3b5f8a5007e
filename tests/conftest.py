import gc
from importlib.machinery import EXTENSION_SUFFIXES

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import unified as un

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    # The fixtures below only choose a backend, so they need no reset between examples.
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """Refuse to test compiled modules that are older than their source."""
    for declarations in (session.config.rootpath / "unified").rglob("*.pxd"):
        library = declarations.with_suffix(EXTENSION_SUFFIXES[0])
        changed = max(x.stat().st_mtime for x in (declarations, declarations.with_suffix(".py")))
        if library.exists() and library.stat().st_mtime < changed:
            raise pytest.UsageError(f"{library} is out of date. Run `pip install -e .` again.")


def pytest_collection_finish():
    """Spare each full collection of garbage the millions of objects that stay to the end."""
    # The first run of Hypothesis looks for referrers, and would miss frozen ones.
    given(st.none())(lambda _: None)()
    gc.collect()
    gc.freeze()


@pytest.fixture(params=["numpy", "graph", "jax"])
def backend(request):
    """Run the test on each built-in backend, and give it that backend's context."""
    with un.backend(request.param) as context:
        yield context


@pytest.fixture(params=["eager", "compiled"])
def mode(request, backend):
    """A decorator that leaves a function as it is, or compiles it; on each backend."""
    return un.function if request.param == "compiled" else lambda fn: fn


@pytest.fixture
def trace():
    """Return a function that gives the graph which a backend is asked to compile for a call."""

    class Spy(un.WrapperContext):
        def compile(self, graph):
            self.graph = graph
            return super().compile(graph)

    def graph_of(fn, *args):
        with Spy() as spy:
            un.function(fn)(*args)
        return spy.graph

    return graph_of
