import subprocess
import sys

import numpy as np
import pytest

from examples import digits


@pytest.fixture(scope="module")
def runs():
    data = digits.load_data()
    return [digits.train(backend, *data) for backend in digits.BACKENDS]


def test_every_backend_learns_the_digits(runs):
    assert min(run.accuracy for run in runs) >= 0.96


def test_the_loss_curves_agree(runs):
    assert np.ptp([run.losses[:50] for run in runs], axis=0).max() < 1e-6


def test_the_held_out_images_are_not_trained_on():
    training, held_out = digits.load_data()
    assert (len(training.labels), len(held_out.labels)) == (1437, 360)
    assert not {x.tobytes() for x in training.images} & {x.tobytes() for x in held_out.images}


def test_the_script_ends_with_a_table():
    command = [sys.executable, digits.__file__, "--steps", "3", "--backend", "graph"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for expected in ("passed", "graph", "loss", "held-out accuracy", "step time"):
        assert expected in output
