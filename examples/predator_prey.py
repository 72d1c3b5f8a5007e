"""Fit the rates of a differential equation to noisy counts, then save and export the simulator.

The equations are Lotka and Volterra's. The counts are made up: SciPy solves the equations for known
rates, and noise is added.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from scipy import integrate, optimize

import unified as un

try:
    import onnxruntime
except ModuleNotFoundError:
    sys.exit("This example needs two more packages: pip install onnx onnxruntime")

RATES = {"prey are born": 0.55, "are eaten": 0.028, "predators die": 0.8, "are born": 0.024}
GUESS = (0.7, 0.04, 0.7, 0.02)
STARTS = np.array([[30.0, 4.0], [20.0, 15.0], [50.0, 25.0]])  # prey and predators, on three islands
YEARS = 12
STEPS_PER_YEAR = 20
NOISE = 0.05  # of the logarithm of a count


def slope(rates, counts):
    prey, predators = counts[0], counts[1]
    return counts * np.stack([rates[0] - rates[1] * predators, rates[3] * prey - rates[2]])


def simulate(rates, start):
    """Return the counts on one island after each year, by the classical Runge-Kutta method."""
    h = 1 / STEPS_PER_YEAR

    def step(counts, _):
        k1 = slope(rates, counts)
        k2 = slope(rates, counts + h / 2 * k1)
        k3 = slope(rates, counts + h / 2 * k2)
        k4 = slope(rates, counts + h * k3)
        return counts + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4), None

    def year(counts, _):
        counts, _ = un.scan(step, counts, length=STEPS_PER_YEAR)
        return counts, counts

    return un.scan(year, start, length=YEARS)[1]


simulate_islands = un.vmap(simulate, in_axes=(None, 0))


def solve_with_scipy(rates, starts):
    def solve(start):
        years = np.arange(1, YEARS + 1)
        return integrate.solve_ivp(
            lambda _, counts: slope(rates, counts), (0, YEARS), start, t_eval=years, rtol=1e-10
        ).y.T

    return np.array([solve(start) for start in starts])


def observations():
    exact = solve_with_scipy(list(RATES.values()), STARTS)
    return exact * np.exp(np.random.default_rng(0).normal(0, NOISE, exact.shape))


def negative_log_likelihood(log_rates, observed):
    errors = un.log(simulate_islands(un.exp(log_rates), STARTS) / observed) / NOISE
    return un.sum(errors**2) / 2


def fit(observed):
    """Return the likeliest rates and their standard errors, from the curvature there."""
    hessian = un.function(un.hessian(negative_log_likelihood))
    result = optimize.minimize(
        un.function(un.value_and_grad(negative_log_likelihood)),
        np.log(GUESS),
        args=(observed,),
        jac=True,
        method="L-BFGS-B",
        bounds=[(x - 1, x + 1) for x in np.log(GUESS)],
    )
    if not result.success:
        sys.exit(f"The fit did not converge: {result.message}")
    rates = np.exp(result.x)
    return rates, rates * np.sqrt(np.diag(np.linalg.inv(hessian(result.x, observed).numpy())))


def ship(rates, folder):
    """Write the fitted simulator, for any number of islands, as a graph file and for ONNX."""

    def forecast(starts):
        with un.name_scope("runge_kutta"):
            return simulate_islands(un.asarray(rates), starts)

    graph = un.make_graph(forecast, un.TensorSpec(("islands", 2), un.float64))
    paths = folder / "predator_prey.graph", folder / "predator_prey.onnx"
    graph.save(paths[0])
    graph.to_onnx(paths[1])
    return paths


def forecasts(graph_path, onnx_path, starts):
    """Return what each file makes of the same starts."""
    session = onnxruntime.InferenceSession(onnx_path, providers=["CPUExecutionProvider"])
    return un.load_graph(graph_path)(starts).numpy(), session.run(None, {"starts": starts})[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--backend", choices=un.list_backends(), default=un.current_backend().name)
    parser.add_argument("--output", type=Path, default=".", help="the folder for the two files")
    options = parser.parse_args()
    if not options.output.is_dir():
        parser.error(f"there is no folder {options.output}")
    console = Console(highlight=False, markup=False)

    with console.status("Fitting"), un.backend(options.backend):
        rates, errors = fit(observations())
        paths = ship(rates, options.output)
        starts = np.random.default_rng(1).uniform(5, 50, (7, 2))
        results = forecasts(*paths, starts)

    table = Table("rate at which", "true", "fitted")
    for (name, true), rate, error in zip(RATES.items(), rates, errors, strict=True):
        table.add_row(name, f"{true:.4f}", f"{rate:.4f} ± {error:.4f}")
    console.print(table)
    expected = solve_with_scipy(rates, starts)
    for path, result in zip(paths, results, strict=True):
        gap = np.abs(result / expected - 1).max()
        console.print(f"On {len(starts)} new islands, {path} is within {gap:.0e} of SciPy.")


if __name__ == "__main__":
    main()
