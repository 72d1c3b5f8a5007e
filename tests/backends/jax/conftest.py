import jax
import pytest

import unified as un


@pytest.fixture(params=["jax"])
def backend(request):
    """The tests of this folder are about one backend."""
    with un.backend(request.param) as context:
        yield context


@pytest.fixture
def compiling_at_once(monkeypatch):
    monkeypatch.setattr("unified.backends.jax.new_shapes.USES_BEFORE_COMPILING", 0)


@pytest.fixture
def compilations():
    """A list that gains an entry whenever XLA compiles."""
    events = []

    def listener(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listener)
    yield events
    jax.monitoring.unregister_event_duration_listener(listener)
