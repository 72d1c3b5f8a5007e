"""Threads, forks, signals and the life of machine code. Some need a process of their own."""

import gc
import os
import subprocess
import sys
import textwrap
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import unified as un
from unified.backends.graph.compiler import executable

MODEL = """
import numpy as np
import unified as un

un.set_default_backend("graph")
rng = np.random.default_rng(0)
x, w = un.asarray(rng.normal(size=(3000, 70))), un.asarray(rng.normal(size=(70, 30)))
fn = un.function(un.value_and_grad(lambda x: un.sum(un.tanh(x @ w)) + un.sum(un.sum(x, 0) ** 2)))

def digest():
    return b"".join(y.numpy().tobytes() for y in fn(x))
"""


def run(*parts, threads=3):
    """More threads than cores are asked for by hiding the affinity."""
    start = f"import os\nos.sched_getaffinity = lambda _: range({threads})\n"
    code = start + "\n".join(map(textwrap.dedent, parts))
    env = os.environ | {"OMP_NUM_THREADS": str(threads)}
    done = subprocess.run(
        [sys.executable, "-c", code], env=env, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_convolutions_in_the_tiles_of_a_processor_with_few_registers():
    code = """
        from llvmlite import binding
        features = binding.get_host_cpu_features()
        if features.get("avx512f"):
            features.update({name: False for name in features if name.startswith("avx512")})
            binding.get_host_cpu_features = lambda: features
            binding.get_host_cpu_name = lambda: "haswell"
    """
    check = f"""
        import runpy
        tests = runpy.run_path({str(Path(__file__).with_name("test_windows.py"))!r})
        for case in tests["CONVOLUTIONS"].values():
            tests["assert_conv_like_torch"](*case)
    """
    run(code, MODEL, check)


def test_a_result_depends_neither_on_the_threads_nor_on_earlier_calls():
    code = """
        import hashlib
        images, filters = un.reshape(x, (5, 7, 60, 100)), un.reshape(w[:7, :28], (7, 7, 2, 2))
        conv = un.function(un.grad(lambda *xs: un.sum(un.nn.conv(*xs) ** 2), (0, 1)))
        with_conv = lambda: digest() + b"".join(y.numpy().tobytes() for y in conv(images, filters))
        print(*{hashlib.sha256(with_conv()).hexdigest() for _ in range(20)})
    """
    found = [run(MODEL, code, threads=threads) for threads in (1, 2, 5)]
    assert len(found[0]) == 1
    assert found[0] == found[1] == found[2]


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="it counts threads as Linux does")
@pytest.mark.parametrize("threads", [1, 3])
def test_omp_num_threads_sets_the_workers(threads):
    code = """
        before = len(os.listdir("/proc/self/task"))
        digest()
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert run(MODEL, code, threads=threads) == [str(threads - 1)]


def test_python_threads_share_a_function_and_the_workers():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(4) as pool:
            print(len(set(pool.map(lambda _: digest(), range(200)))))
    """
    assert run(MODEL, code) == ["1"]


def test_threads_compile_at_the_same_time():
    def compiled_sum(size):
        with un.backend("graph"):
            return un.function(lambda x: un.sum(un.exp(x)))(np.zeros(size)).item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compiled_sum, range(30, 54))) == list(range(30, 54))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_child_runs_and_compiles_whatever_its_parent_was_doing():
    code = """
        import threading
        expected, is_done = digest(), threading.Event()

        def keep_busy():
            while not is_done.is_set():
                un.function(un.sin)(x), digest()

        thread = threading.Thread(target=keep_busy)
        thread.start()
        for _ in range(10):
            if (child := os.fork()) == 0:
                is_right = digest() == expected and un.function(un.sum)(un.ones(99)).item() == 99
                os._exit(0 if is_right else 1)
            print(os.waitpid(child, 0)[1])
        is_done.set()
    """
    assert run(MODEL, code) == ["0"] * 10


@pytest.mark.parametrize("size", [1, 1_000_000])
@pytest.mark.parametrize(
    "loop",
    [
        "un.while_loop(lambda x: x[0] >= 0, lambda x: un.abs(un.sin(x)), x)",
        "x + un.sum(un.sin(un.arange(3e5)[:, None] * (x[0] + un.arange(3e5))))",
        "un.scan(lambda x, _: (un.sin(x), None), x, None, 2**60)[0]",
    ],
)
def test_ctrl_c_ends_an_endless_loop_and_changes_no_variable(loop, size):
    code = f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        state = un.Variable(np.ones({size}))

        @un.function
        def endless(is_endless):
            x = state + 1
            state.assign(un.cond(is_endless, lambda: {loop}, lambda: x))

        endless(un.asarray(False))
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            endless(un.asarray(True))
        except KeyboardInterrupt:
            print(set(state.tolist()))
        endless(un.asarray(False))
        print(set(state.tolist()))
    """
    assert run(MODEL, code) == ["{2.0}", "{3.0}"]


def test_llvm_loads_on_first_use():
    code = """
        import sys
        import unified as un
        un.function(un.grad(un.sin))(1.0)
        with un.backend("graph"):
            un.grad(un.sin)(1.0).item()
            print("llvmlite" in sys.modules)
            un.function(un.sin)(1.0)
        print("llvmlite" in sys.modules, "scipy" in sys.modules, "jax" in sys.modules)
    """
    assert run(code) == ["False", "True", "False", "False"]


def test_code_is_freed_with_its_function(on_graph, monkeypatch):
    made, make = [], executable.Code
    monkeypatch.setattr(
        executable, "Code", lambda x: made.append(weakref.ref(code := make(x))) or code
    )
    fn = un.function(
        lambda x: un.scan(lambda a, b: (a + un.fft.rfft(b).real, None), x[0, :3], x)[0]
    )
    gc.disable()  # it must not wait for the collector
    try:
        results = [fn(un.ones((3, 4))) for _ in range(3)]
        assert [code() is None for code in made] == [False]
        del fn
        assert [code() is None for code in made] == [True]
    finally:
        gc.enable()
    assert results[0].tolist() == [13, 1, 1]
