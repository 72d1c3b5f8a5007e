import sys

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import unified as un
from examples import gaussian_process as gp

LOG_PARAMETERS = np.array([0.3, 1.2, -0.8])


@pytest.fixture(scope="module")
def few():
    return gp.Data(*[part[:40] for part in gp.load_data()])


def reference(data):
    variance, length, noise = np.exp(LOG_PARAMETERS)
    kernel = variance * kernels.Matern(length, nu=2.5) + kernels.WhiteKernel(noise)
    return GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(*data)


def test_the_likelihood_and_its_gradient_are_scikit_learns(backend, few):
    value, gradient = reference(few).log_marginal_likelihood(LOG_PARAMETERS, eval_gradient=True)
    found = un.function(un.value_and_grad(gp.negative_log_likelihood))(LOG_PARAMETERS, *few)
    np.testing.assert_allclose(found[0].numpy(), -value, rtol=1e-12)
    np.testing.assert_allclose(found[1].numpy(), -gradient, rtol=1e-10)


def test_the_predictions_are_scikit_learns(few):
    points = gp.load_data().x[-5:]
    mean, deviation = reference(few).predict(points, return_std=True)
    found = gp.predict(LOG_PARAMETERS, few, points)
    np.testing.assert_allclose(found[0].numpy(), mean)
    np.testing.assert_allclose(found[1].numpy() ** 2 + np.exp(LOG_PARAMETERS[-1]), deviation**2)


def test_leaving_one_out_is_fitting_to_the_others(few):
    expected = reference([part[1:] for part in few]).predict(few.x[:1])
    np.testing.assert_allclose(gp.leave_one_out(LOG_PARAMETERS, few)[:1].numpy(), expected)


def test_the_script_reaches_scikit_learns_likelihood_and_plots(tmp_path, monkeypatch, capsys):
    path = tmp_path / "plot.png"
    monkeypatch.setattr(sys, "argv", ["example", "--backend", "graph", "--output", str(path)])
    gp.main()
    (row,) = [line for line in capsys.readouterr().out.splitlines() if "likelihood" in line]
    ours, theirs = [float(word) for word in row.split() if word.startswith("-")]
    assert ours == pytest.approx(theirs, abs=1e-4)
    assert path.read_bytes().startswith(b"\x89PNG")
