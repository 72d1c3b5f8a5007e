import sys

import numpy as np

import unified as un
from examples import wave_inversion as wave


def test_the_gradient_is_that_of_the_plain_simulation():
    speed, recorded = np.ones((wave.SIZE, wave.SIZE)), wave.record(wave.true_speed())
    step = 1e-6 * np.random.default_rng(0).normal(size=speed.shape)

    def misfit(speed):
        return np.sum((wave.simulate(speed) - recorded) ** 2) / np.sum(recorded**2)

    with un.backend("graph"):
        value, gradient = un.function(un.value_and_grad(wave.misfit))(speed, recorded)
    np.testing.assert_allclose(value.item(), misfit(speed), rtol=1e-10)
    difference = (misfit(speed + step) - misfit(speed - step)) / 2
    np.testing.assert_allclose(np.sum(gradient.numpy() * step), difference, rtol=1e-6)


def test_the_script_recovers_the_field_and_plots(tmp_path, monkeypatch, capsys):
    path = tmp_path / "plot.png"
    monkeypatch.setattr(sys, "argv", ["example", "--steps", "50", "--output", str(path)])
    wave.main()
    (line,) = [x for x in capsys.readouterr().out.splitlines() if "error of the field" in x]
    (percent,) = [int(word[:-1]) for word in line.split() if word.endswith("%")]
    assert percent < 35
    assert path.read_bytes().startswith(b"\x89PNG")
