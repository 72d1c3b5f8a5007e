import pytest

import unified as un


@pytest.fixture
def on_graph():
    with un.backend("graph") as context:
        yield context


@pytest.fixture
def loops(on_graph):
    """Return a function that gives the second stage for a function and its arguments."""
    return lambda fn, *args: on_graph.stages(un.make_graph(fn, *args)).loops
