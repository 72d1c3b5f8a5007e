import pytest

import unified as un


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
