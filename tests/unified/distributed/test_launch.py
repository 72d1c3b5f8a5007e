import re
import signal
import socket
from pathlib import Path

import pytest

from tests.unified.distributed.jobs import (
    LOOPBACK,
    finish,
    free_port,
    launch,
    read_until,
    survivors,
)
from unified._cli import main

MISHAP = Path(__file__).with_name("mishap.py")

# Ranks that need no JAX, and start quickly. Each has a child that does not obey SIGTERM.
WAITING = """
import os, signal, subprocess, sys, time
before = signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(300)"])
signal.signal(signal.SIGTERM, before)
print("pids", os.getpid(), child.pid)
"""


def pids_in(output):
    pids = [pid for pair in re.findall(r"pids (\d+) (\d+)", output) for pid in pair]
    assert len(pids) == 4, output
    return pids


@pytest.fixture
def script(tmp_path):
    def write(source):
        (tmp_path / "a script.py").write_text(source)
        return str(tmp_path / "a script.py")

    return write


@pytest.mark.parametrize(
    ("what", "who", "message"),
    [
        ("killed", 0, "rank 0 was killed by SIGKILL"),
        ("stuck", 1, "rank 1 is stuck: rank 0 has waited 4 s in collective 2"),
    ],
)
def test_a_mishap_ends_the_job_and_names_the_rank(what, who, message):
    timeout = 4 if what == "stuck" else 600  # the others must not wait for it
    with launch("-n", 2, "--timeout", timeout, MISHAP, what, who) as job:
        status, output = finish(job)
    assert status == 1
    assert output.splitlines()[-1] == f"unified: error: {message}. All ranks have been ended."
    assert survivors(pids_in(output)) == []


@pytest.mark.parametrize(
    ("number", "status", "message"),
    [
        (signal.SIGINT, 130, "unified: interrupted"),
        (signal.SIGTERM, 143, "unified: got SIGTERM"),
        (signal.SIGKILL, -signal.SIGKILL, "unified: error: the launcher has died"),
    ],
)
def test_a_signal_to_the_launcher_ends_the_job(script, number, status, message):
    with launch("-n", 2, script(WAITING + "time.sleep(300)")) as job:
        pids = pids_in(read_until(job, "pids", 2))
        job.send_signal(number)
        found, output = finish(job)
    assert found == status
    assert message in output
    assert survivors(pids) == []


def test_a_stopped_rank_ends_the_job(script, capfd):
    source = (
        WAITING + "if os.environ['UNIFIED_PROCESS_ID'] == '1': signal.raise_signal(signal.SIGSTOP)"
    )
    assert main(["launch", "-n", "2", "--timeout", "1", script(source)]) == 1
    out, err = capfd.readouterr()
    assert "rank 1 is stuck: a signal has stopped it" in err
    assert survivors(pids_in(out)) == []


def test_a_job_that_passes_leaves_no_child_either(script, capfd):
    assert main(["launch", "-n", "2", script(WAITING)]) == 0
    assert survivors(pids_in(capfd.readouterr().out)) == []


def test_a_rank_that_ignores_sigterm_is_killed(script, capfd, tmp_path):
    rest = """
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.environ["UNIFIED_PROCESS_ID"] == "0":
    os.mkdir(sys.argv[1])
    time.sleep(300)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.01)
sys.exit(7)
"""
    assert main(["launch", "-n", "2", script(WAITING + rest), str(tmp_path / "ready")]) == 1
    out, err = capfd.readouterr()
    assert "rank 1 failed with status 7" in err
    assert survivors(pids_in(out)) == []


def test_output_is_prefixed_and_arguments_and_settings_arrive(script, capfd):
    source = """
import os, sys
names = "COORDINATOR", "NUM_PROCESSES", "PROCESS_ID", "TIMEOUT"
print(*[os.environ[f"UNIFIED_{name}"] for name in names])
print(sys.argv[1:], end="", file=sys.stderr)
"""
    port = free_port()
    options = ["-n", "3", "--port", str(port), "--timeout", "2.5"]
    assert main(["launch", *options, script(source), "-n", "a b", "--help"]) == 0
    out, err = capfd.readouterr()
    assert sorted(out.splitlines()) == [f"[{i}] 127.0.0.1:{port} 3 {i} 2.5" for i in range(3)]
    assert sorted(err.splitlines()) == [f"[{i}] ['-n', 'a b', '--help']" for i in range(3)]


def test_a_port_in_use_starts_nothing(script, capfd):
    with socket.create_server((LOOPBACK, 0)) as server:
        port = str(server.getsockname()[1])
        assert main(["launch", "-n", "2", "--port", port, script("print('started')")]) == 2
    out, err = capfd.readouterr()
    assert not out
    assert f"port {port} on 127.0.0.1 is in use" in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.py", "required: -n."),
        ("-n 2", "required: SCRIPT."),
        ("-n 0 a.py", "1 or more"),
        ("-n 2 --timeout nan a.py", "above 0"),
        ("-n 2 --port 65536 a.py", "a port"),
        ("-n 2 missing.py", "no script 'missing.py'"),
    ],
)
def test_a_wrong_call_is_explained(words, message, capsys):
    assert main(["launch", *words.split()]) == 2
    assert message in capsys.readouterr().err


def test_each_rank_sees_its_own_gpu(script, capfd, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3")
    source = "import os; print(os.environ['CUDA_VISIBLE_DEVICES'])"
    assert main(["launch", "-n", "2", script(source)]) == 0
    assert sorted(capfd.readouterr().out.splitlines()) == ["[0] 5", "[1] 3"]
