"""A kernel that kills the process."""

import faulthandler
import json
import os
import signal
import threading
from pathlib import Path

import pytest

import unified as un
from unified.conformance import _isolation

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the checks run in one process")

RUN = ("conformance", "--backend", "bad", "--examples", "0", "--json", "r.json")


def by_signal(number):
    def die():
        import resource

        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.raise_signal(number)

    return die


def dies_in(dtype, die, otherwise=lambda y: y):
    return lambda y: die() if y.dtype == dtype else otherwise(y)


def results(status):
    saved = json.loads(Path("r.json").read_text("utf-8"))["results"]
    return [x for x in saved if x["status"] == status]


@pytest.mark.parametrize(
    ("die", "how"),
    [
        (by_signal(signal.SIGFPE), "SIGFPE"),
        (by_signal(signal.SIGSEGV), "SIGSEGV"),
        (lambda: os._exit(0), "exit status 0"),
    ],
)
def test_the_kernel_is_named_and_the_run_goes_on(cli, plugin, die, how):
    plugin("bad", concat=dies_in(un.int16, die))
    shown = cli(*RUN, "--op", "stack", "--op", "isnan", "--property", "value", "--html", "r.html")
    (crash,) = results("failed")
    assert shown.status == 1
    assert (crash["subject"], crash["op"], crash["dtypes"]) == ("stack", "concat", ["int16"])
    assert crash["example"].startswith("un.stack([un.asarray(np.array([0], np.int16))")
    assert f"it killed the process ({how})" in shown.out
    assert [x["subject"] for x in results("passed")] == ["isnan"]
    assert "concat on bad" in Path("r.html").read_text("utf-8")


def test_a_declared_crash_hides_no_wrong_value(cli, plugin):
    fault = dies_in(un.int8, lambda: os._exit(3), lambda y: y + y if y.dtype == un.int32 else y)
    plugin("bad", negative=fault).known_differences = {"negative:*:int8": "It dies."}
    cli(*RUN, "--op", "negative", "--property", "value")
    assert [(x["cause"], x["dtypes"]) for x in results("known")] == [("a crash", ["int8"])]
    assert [(x["cause"], x["dtypes"]) for x in results("failed")] == [("a wrong value", ["int32"])]


def test_a_crash_in_a_compiler_gives_a_compiled_example(cli, plugin):
    context = plugin("bad")

    def compile(graph):
        if any(node.op == "negative" for node in graph.nodes):
            os._exit(9)
        return un.Context.compile(context, graph)

    context.compile, context.dtypes = compile, frozenset({un.float32})
    cli(*RUN, "--op", "negative", "--property", "value", "--property", "compiled")
    (crash,) = results("failed")
    assert (crash["op"], crash["property"]) == ("negative", "compiled")
    assert crash["example"].startswith("un.function(lambda x0: un.negative(x0))(")


def test_a_crash_that_does_not_come_again_still_fails(cli, plugin):
    def once(y):
        if not Path("died").exists():
            Path("died").touch()
            os._exit(5)
        return y

    plugin("bad", negative=once)
    assert cli(*RUN, "--op", "negative", "--property", "value").status == 1
    assert "exit status 5), and not when it was repeated" in results("failed")[0]["message"]


def test_a_factory_that_kills_the_process_is_a_wrong_call(cli):
    un.register_backend("bad", lambda: os._exit(7))
    shown = cli(*RUN)
    assert shown.status == 2
    assert "'bad' ended the process as it was created: exit status 7" in shown.err


def test_the_resources_of_a_backend_are_released_at_the_end(cli, plugin):
    def opening(y):
        context.resources.lookup_or_create("c", "file", lambda: Path("closed"), Path.touch)
        return y

    context = plugin("bad", negative=opening)
    assert cli(*RUN, "--op", "negative", "--property", "subnormals").status == 0
    assert Path("closed").exists()


def test_a_backend_that_hangs_in_a_child_runs_in_this_process(cli, plugin, monkeypatch):
    parent = os.getpid()
    plugin("bad", matmul=lambda y: y if os.getpid() == parent else threading.Event().wait())
    monkeypatch.setattr(_isolation, "SECONDS_TO_START", 0.2)
    with pytest.warns(UserWarning, match="does not start in a forked process"):
        assert cli(*RUN, "--op", "matmul", "--property", "subnormals").status == 0
