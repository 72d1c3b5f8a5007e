"""Fit a Gaussian process with a Matérn kernel to the diabetes data, and compare with scikit-learn.

The data is from "Least Angle Regression" (B. Efron, T. Hastie, I. Johnstone and R. Tibshirani,
2004), as it ships with scikit-learn: ten measurements of 442 patients, and how far the disease had
progressed a year later.
"""

import argparse
import math
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.console import Console
from rich.table import Table
from scipy import optimize

import unified as un

try:
    from matplotlib.figure import Figure
    from sklearn.datasets import load_diabetes
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels
except ModuleNotFoundError:
    sys.exit("This example needs two more packages: pip install matplotlib scikit-learn")

PARAMETERS = ("signal variance", "length scale", "noise variance")
BOUNDS = (1e-5, 1e5)  # scikit-learn's
PLOTTED_FEATURE = 2  # the body mass index


class Data(NamedTuple):
    x: np.ndarray
    y: np.ndarray


class Fit(NamedTuple):
    log_parameters: np.ndarray
    log_likelihood: float


def load_data():
    """Return the measurements and the target, each with a mean of 0 and a variance of 1."""
    return Data(*[(part - part.mean(0)) / part.std(0) for part in load_diabetes(return_X_y=True)])


def matern(log_parameters, a, b):
    """Return the covariance of each row of `a` with each of `b`, at a smoothness of 5/2."""
    variance, length, _ = un.exp(log_parameters)
    r = math.sqrt(5) * un.linalg.vector_norm(a[:, None] - b, axis=-1) / length
    return variance * (1 + r + r**2 / 3) * un.exp(-r)


def covariance_factor(log_parameters, x):
    noise = un.exp(log_parameters[-1]) * un.eye(len(x))
    return un.linalg.cholesky(matern(log_parameters, x, x) + noise)


def negative_log_likelihood(log_parameters, x, y):
    factor = covariance_factor(log_parameters, x)
    whitened = un.linalg.solve_triangular(factor, y, lower=True)
    half_log_det = un.sum(un.log(un.linalg.diagonal(factor)))
    return whitened @ whitened / 2 + half_log_det + len(y) * math.log(2 * math.pi) / 2


def fit(data):
    """Maximise the marginal likelihood. SciPy takes the tensors that it is given as they are."""
    result = optimize.minimize(
        un.function(un.value_and_grad(negative_log_likelihood)),
        np.zeros(len(PARAMETERS)),
        args=tuple(map(un.asarray, data)),
        jac=True,
        method="L-BFGS-B",
        bounds=[np.log(BOUNDS)] * len(PARAMETERS),
    )
    if not result.success:
        sys.exit(f"The fit did not converge: {result.message}")
    return Fit(result.x, -float(result.fun))


def fit_with_scikit_learn(data):
    kernel = kernels.ConstantKernel() * kernels.Matern(nu=2.5) + kernels.WhiteKernel()
    model = GaussianProcessRegressor(kernel, alpha=0).fit(*data)
    return Fit(model.kernel_.theta, model.log_marginal_likelihood_value_)


def predict(log_parameters, data, points):
    """Return the mean and the standard deviation of the noise-free function at `points`."""
    factor = covariance_factor(log_parameters, data.x)
    whitened = un.linalg.solve_triangular(factor, data.y, lower=True)
    weights = un.linalg.solve_triangular(factor, matern(log_parameters, data.x, points), lower=True)
    return whitened @ weights, un.sqrt(un.exp(log_parameters[0]) - un.sum(weights**2, axis=0))


def leave_one_out(log_parameters, data):
    """Return the prediction for each patient from all the others."""
    factor = covariance_factor(log_parameters, data.x)
    root = un.linalg.solve_triangular(factor, un.eye(len(data.y)), lower=True)
    return data.y - root @ data.y @ root / un.sum(root**2, axis=0)


def plot(log_parameters, data, path):
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    dots = {"s": 10, "color": "0.55", "linewidths": 0}

    feature = data.x[:, PLOTTED_FEATURE]
    grid = np.linspace(feature.min(), feature.max(), 100)
    points = np.outer(grid, np.eye(data.x.shape[1])[PLOTTED_FEATURE])
    mean, deviation = predict(log_parameters, data, points)
    left.scatter(feature, data.y, label="patients", **dots)
    left.plot(grid, mean, label="posterior mean")
    band = mean - 1.96 * deviation, mean + 1.96 * deviation
    left.fill_between(grid, *band, alpha=0.25, label="95% interval of the mean")
    left.set(
        title="With the other nine measurements at their means",
        xlabel="body mass index (standardised)",
        ylabel="progression after a year (standardised)",
    )
    left.legend(loc="upper left")

    predictions = leave_one_out(log_parameters, data)
    explained = 1 - un.mean((predictions - data.y) ** 2).item() / data.y.var()
    right.scatter(predictions, data.y, **dots)
    right.axline((0, 0), slope=1, label="perfect prediction")
    right.set(title=f"Each patient from all the others: R² = {explained:.2f}", xlabel="prediction")
    right.legend(loc="lower right")
    figure.savefig(path, dpi=130)


def summary(fits):
    table = Table("", *fits)
    table.add_row("log marginal likelihood", *[f"{x.log_likelihood:.6f}" for x in fits.values()])
    for index, name in enumerate(PARAMETERS):
        table.add_row(name, *[f"{math.exp(x.log_parameters[index]):.4f}" for x in fits.values()])
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--backend", choices=un.list_backends(), default=un.current_backend().name)
    parser.add_argument("--output", type=Path, default="gaussian_process.png", help="for the plot")
    options = parser.parse_args()
    if not options.output.parent.is_dir():
        parser.error(f"there is no folder {options.output.parent}")
    data = load_data()
    console = Console(highlight=False, markup=False)

    with console.status("Fitting"), un.backend(options.backend):
        ours, theirs = fit(data), fit_with_scikit_learn(data)
        plot(ours.log_parameters, data, options.output)
    console.print(summary({f"unified on {options.backend}": ours, "scikit-learn": theirs}))
    console.print(f"The plot is in {options.output}.", soft_wrap=True)


if __name__ == "__main__":
    main()
