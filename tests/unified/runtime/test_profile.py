"""What a profile counts, where its time goes, and the files that it writes."""

import contextvars
import json
import weakref
from contextlib import contextmanager

import numpy as np
import pytest

import unified as un
from unified._interface.definitions import DEFINITIONS
from unified._interface.stack import active_stack
from unified._runtime import profiler


def rows(profile):
    """Return the calls, the total time, the longest time and the bytes of each line."""
    headings, *lines = profile.table().splitlines()
    assert " ".join(headings.split()) == "op calls total ms longest ms bytes"
    cells = [line.rsplit(maxsplit=4) for line in lines]
    return {name: tuple(map(float, figures)) for name, *figures in cells}


def calls(profile):
    return {name: row[0] for name, row in rows(profile).items()}


def spans(folder):
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    return [event for event in events if event["ph"] == "X"]


class Clock:
    """It moves only when a test's kernel says so."""

    nanoseconds = 0

    def spend(self, ms):
        self.nanoseconds += ms * 1_000_000


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(profiler, "perf_counter_ns", lambda: clock.nanoseconds)
    return clock


@pytest.fixture
def define():
    yield lambda name, kernel: un.define_op(f"profiled_{name}", {"numpy": kernel})
    for name in [name for name in DEFINITIONS if name.startswith("profiled_")]:
        del DEFINITIONS[name]


@pytest.fixture
def slow(define, clock):
    return define("slow", lambda x, *, ms: (clock.spend(ms), x + 1)[1])


def test_forward_and_backward_ops_are_counted_with_their_bytes(backend):
    x = un.asarray(np.linspace(0, 1, 6, dtype="float32"))
    with un.profile() as p:
        un.exp(un.exp(x))
        slope = un.grad(lambda x: un.sum(un.sin(x)))(x)
    un.exp(x)
    found = {name: (row[0], row[3]) for name, row in rows(p).items()}
    assert [found[op] for op in ("exp", "sin", "sum", "cos")] == [(2, 48), (1, 24), (1, 4), (1, 24)]
    assert p.graphs == []
    np.testing.assert_allclose(slope.numpy(), np.cos(x.numpy()), rtol=1e-6)


def test_a_compiled_call_is_one_real_call(backend, monkeypatch):
    @un.function
    def wave(x):
        return un.sin(x) * 2

    wave(x := un.ones(3))
    monkeypatch.setattr("unified._interface.wrapper.replay", None)
    with un.profile() as p:
        results = [wave(x) for _ in range(3)]
    assert calls(p) == {"wave (compiled)": 3}
    assert rows(p)["wave (compiled)"][3] == 3 * 24
    (graph,) = p.graphs
    assert "sin" in [node.op for node in graph.nodes]
    np.testing.assert_allclose(results[2].numpy(), 2 * np.sin(np.ones(3)))


def test_under_a_tape_it_sees_both_graphs(backend):
    @un.function
    def wave(x):
        return un.sin(x)

    x = un.Variable(0.5)
    with un.GradientTape() as tape, un.profile() as forward:
        y = wave(x)
    with un.profile() as backward:
        slope = tape.gradient(y, x)
    assert [graph.name for graph in forward.graphs + backward.graphs] == ["wave", "wave_backward"]
    assert slope.item() == pytest.approx(np.cos(0.5))


def test_it_changes_no_result(mode):
    def total(x):
        state, _ = un.scan(lambda s, row: (un.tanh(s + row), None), un.zeros(2), x)
        squares = un.vmap(lambda a: a * a)(state)
        return un.cond(un.sum(state) > 0, un.sum, un.max, squares)

    x, fn = un.asarray(np.arange(6.0).reshape(3, 2) / 9), mode(un.value_and_grad(total))
    with un.profile(), un.check_numerics(), un.device("cpu"):
        checked = fn(x)
    with un.profile():
        profiled = fn(x)
    assert [a.tolist() for a in profiled] == [a.tolist() for a in fn(x)]
    np.testing.assert_allclose(checked[1].numpy(), profiled[1].numpy(), rtol=1e-12)


def test_time_goes_to_the_op_that_takes_it(backend, slow):
    before = slow(un.ones(2), ms=100)  # on a lazy backend, this has not run yet
    with un.profile() as p:
        slow(un.exp(slow(before, ms=5)), ms=2)
    assert rows(p) == {"profiled_slow": (2, 7, 5, 32), "exp": (1, 0, 0, 16)}
    assert list(rows(p)) == ["profiled_slow", "exp"]


def test_time_inside_a_kernels_own_ops_counts_once(define, slow, clock):
    outer = define("outer", lambda x: (clock.spend(1), slow(x, ms=5).numpy())[1])
    with un.profile() as p:
        outer(1.0)
    assert sum(row[1] for row in rows(p).values()) == 6


def test_xla_has_finished_when_a_call_is_logged():
    with un.backend("jax"):
        x, square = un.ones((600, 600)), un.function(lambda x: x @ x @ x)
        with un.profile():
            assert [fn(x).handle.native.is_ready() for fn in (square, lambda x: x @ x)] == [1, 1]


class Queued(un.Context):
    """A backend that only queues its work, and that has a trace of its own."""

    name = "queued"

    def __init__(self, clock):
        self.clock, self.queue, self.log, self.host = clock, 0, [], un.get_backend("numpy")

    def handle(self, array, device=None):
        return self.host.handle(array)

    def operation(self, name):
        context, inner = self, self.host.operation(name)

        class Queuing(un.Operation):
            name = inner.name

            def execute(self, /, *inputs, **attrs):
                context.queue += 3
                return inner.execute(*inputs, **attrs)

        return Queuing()

    def synchronize(self):
        self.clock.spend(self.queue)
        self.queue = 0

    @contextmanager
    def profile(self, outdir):
        self.log.append(outdir)
        yield
        self.log.append("end")


def test_a_plugin_is_waited_for_and_asked_for_its_trace(clock, tmp_path):
    with un.backend(plugin := Queued(clock)):
        x = un.sin(un.asarray(1.0))
        with un.profile(tmp_path) as p:
            un.exp(x)
    assert rows(p) == {"exp": (1, 3, 3, 8)}
    assert plugin.log == [str(tmp_path), "end"]


def test_blocks_nest_and_xla_writes_one_trace(tmp_path):
    with un.profile(tmp_path / "outer") as outer, un.backend("jax"):
        x = un.sin(1.0)
        with un.profile(tmp_path / "inner") as inner:
            un.cos(x)
    assert (calls(outer), calls(inner)) == ({"sin": 1, "cos": 1}, {"cos": 1})
    assert [event["name"] for event in spans(tmp_path / "inner")] == ["cos"]
    (own,) = tmp_path.rglob("*.xplane.pb")
    assert own.is_relative_to(tmp_path / "outer")


def test_the_trace_is_written_even_if_the_block_raises(tmp_path, monkeypatch, slow):
    def work():
        slow(slow(un.ones((2, 3), "float32"), ms=2), ms=1)
        monkeypatch.chdir("/")
        raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    stack = active_stack()
    with pytest.raises(KeyboardInterrupt), un.profile("new/profil é"):
        work()
    assert active_stack() is stack
    *_, first, second = spans(tmp_path / "new" / "profil é")
    assert (first["name"], first["dur"], second["dur"]) == ("profiled_slow", 2000, 1000)
    assert second["ts"] - first["ts"] == pytest.approx(2000)
    assert (first["args"]["bytes"], first["args"]["backend"]) == (24, "numpy")
    assert type(first["pid"]) is type(first["tid"]) is int


def test_outdir_is_checked_at_the_start(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "taken" / "trace.json").mkdir(parents=True)
    stack = active_stack()
    for name in ("file", "file/below", "taken"):
        with pytest.raises(OSError, match=name), un.profile(tmp_path / name):
            pytest.fail("the block ran")
    assert active_stack() is stack
    for outdir in (3, "memory://profile"):
        with pytest.raises(un.DTypeError, match="folder"):
            un.profile(outdir)


def test_it_belongs_around_a_compiled_function(backend):
    def inside(x):
        with un.profile():
            return x + 1

    with pytest.raises(un.TraceError, match="around the call"):
        un.function(inside)(1.0)


def test_a_graph_that_is_built_by_hand_is_not_timed():
    with un.backend("graph") as context, un.profile() as p:
        x = un.placeholder((), "float64")
        graph = context.finalize([x], un.exp(x))
    assert (calls(p), graph(0.0).item()) == ({}, 1)


def test_it_holds_no_value_and_stops_at_its_end():
    with un.profile() as p:
        value, task = weakref.ref(un.exp(un.asarray(1.0)).handle), contextvars.copy_context()
        with pytest.raises(un.AlreadyExistsError, match="running already"), p:
            pass
    task.run(un.exp, 1.0)
    assert (value(), calls(p)) == (None, {"exp": 1})
    with p:
        un.exp(1.0)
    assert calls(p) == {"exp": 2}
