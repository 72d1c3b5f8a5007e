import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest

import unified as un
from examples import digits
from tests.unified.distributed.jobs import finish, launch, read_until, survivors

SCRIPT = Path(digits.__file__).with_name("data_parallel.py")


def train(checkpoint, steps):
    return launch("-n", 2, SCRIPT, "--checkpoint", checkpoint, "--steps", steps, "--save-every", 20)


def trained(checkpoint, steps):
    with train(checkpoint, steps) as job:
        status, output = finish(job)
    assert status == 0, output
    return output, weights_of(un.load(checkpoint)["layers"])


def weights_of(layers):
    return np.concatenate([x.numpy().ravel() for x in un.tree_leaves(layers)])


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """A checkpoint of a run that lost rank 1, and its step."""
    checkpoint = tmp_path_factory.mktemp("killed") / "digits.safetensors"
    with train(checkpoint, 10**9) as job:
        pids = dict(re.findall(r"\[(\d)\] Process (\d+)", read_until(job, "Saved step", 2)))
        os.kill(int(pids["1"]), signal.SIGKILL)
        status, output = finish(job)
    assert status == 1
    assert "rank 1 was killed by SIGKILL" in output
    assert survivors(pids.values()) == []
    return checkpoint, un.load(checkpoint)["step"]


@pytest.fixture(scope="module")
def unbroken(killed, tmp_path_factory):
    """A number of steps beyond the kill, and the weights that two processes have then."""
    steps = killed[1] + 50
    return steps, trained(tmp_path_factory.mktemp("unbroken") / "digits.safetensors", steps)[1]


def test_a_restart_ends_with_the_weights_of_an_unbroken_run(killed, unbroken):
    (checkpoint, step), (steps, expected) = killed, unbroken
    output, weights = trained(checkpoint, steps)
    assert output.count(f"starts at step {step + 1}.") == 2
    np.testing.assert_array_equal(weights, expected)


def test_two_processes_reach_the_weights_of_one(unbroken):
    (steps, weights), (training, _) = unbroken, digits.load_data()
    with un.backend("numpy"):
        layers = digits.initial_layers()
        state = digits.OPTIMISER.init(layers)
        for step in range(1, steps + 1):
            rows = np.random.default_rng(step).integers(len(training.labels), size=64)
            images, labels = training.images[rows], training.labels[rows]
            _, layers, state = digits.train_step(layers, state, images, labels)
    assert weights.dtype == np.float64
    assert np.abs(weights - weights_of(layers)).max() < 1e-9
