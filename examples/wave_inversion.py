"""Recover the speed of sound inside a plate from recordings at its edge, through plain NumPy code.

`simulate` solves the wave equation by finite differences, and knows nothing of `unified`. The
recordings are made up: it is run on a known field, and noise is added.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

import unified as un

try:
    from matplotlib.figure import Figure
except ModuleNotFoundError:
    sys.exit("This example needs one more package: pip install matplotlib")

SIZE = 48  # cells along a side, each of length 1
TIME_STEPS = 220
DT = 0.5
FREQUENCY = 0.07
NOISE = 0.02  # relative to the root mean square of the recordings
STEPS = 120
OPTIMISER = un.optim.adamw(0.005, weight_decay=0)


def ring(count):
    """Return the rows and the columns of some cells on a circle near the edge."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    offsets = 0.44 * SIZE * np.array([np.sin(angles), np.cos(angles)])
    return np.rint((SIZE - 1) / 2 + offsets).astype(int)


SOURCES, RECEIVERS = ring(6), ring(36)


def simulate(speed):
    """Return what each receiver records of a pulse from each source, at each time."""
    shots = np.arange(SOURCES.shape[1])
    before = np.zeros((len(shots), SIZE, SIZE))
    now = np.zeros((len(shots), SIZE, SIZE))
    traces = np.zeros((TIME_STEPS, len(shots), RECEIVERS.shape[1]))
    courant = (speed[1:-1, 1:-1] * DT) ** 2
    for t in range(TIME_STEPS):
        inner = now[:, 1:-1, 1:-1]
        around = now[:, 2:, 1:-1] + now[:, :-2, 1:-1] + now[:, 1:-1, 2:] + now[:, 1:-1, :-2]
        after = np.zeros(now.shape)
        after[:, 1:-1, 1:-1] = 2 * inner - before[:, 1:-1, 1:-1] + courant * (around - 4 * inner)
        phase = np.pi * (FREQUENCY * t * DT - 1)
        after[shots, SOURCES[0], SOURCES[1]] += (1 - 2 * phase**2) * np.exp(-(phase**2))
        traces[t] = after[:, RECEIVERS[0], RECEIVERS[1]]
        before, now = now, after
    return traces


def true_speed():
    """Return a field of 1, with a fast disc and a slow bar in it."""
    y, x = np.mgrid[:SIZE, :SIZE] / (SIZE - 1)
    disc = np.hypot(x - 0.36, y - 0.62) - 0.13
    bar = np.maximum(abs(x - 0.66) - 0.06, abs(y - 0.44) - 0.2)
    return 1 + 0.06 * (np.tanh(bar * SIZE) - np.tanh(disc * SIZE))


def record(speed):
    traces = simulate(speed)
    return traces + np.random.default_rng(0).normal(0, NOISE * traces.std(), traces.shape)


def misfit(speed, recorded):
    errors = un.wrap_numpy(simulate)(speed) - recorded
    return un.sum(errors**2) / un.sum(recorded**2)


@un.function
def descend(speed, state, recorded):
    value, gradient = un.value_and_grad(misfit)(speed, recorded)
    updates, state = OPTIMISER.update(gradient, state, speed)
    return un.optim.apply_updates(speed, updates), state, value


def invert(recorded, steps, console=None):
    """Return the field after some steps from a uniform one, and the misfit before each step."""
    speed, recorded = un.ones((SIZE, SIZE), un.float64), un.asarray(recorded)
    state, misfits = OPTIMISER.init(speed), []
    for _ in track(range(steps), "Inverting", console=console, disable=console is None):
        speed, state, value = descend(speed, state, recorded)
        misfits.append(value.item())
    return speed.numpy(), misfits


def plot(true, recovered, misfits, path):
    figure = Figure(figsize=(13, 4), layout="constrained")
    *fields, history = figure.subplots(1, 3)
    for axes, title, speed in zip(fields, ("True", "Recovered"), (true, recovered), strict=True):
        image = axes.imshow(speed, cmap="RdBu_r", vmin=0.85, vmax=1.15, origin="lower")
        axes.scatter(*RECEIVERS[::-1], s=8, color="0.3", label="receivers")
        axes.scatter(*SOURCES[::-1], s=90, color="black", marker="*", label="sources")
        axes.set(title=title, xticks=[], yticks=[])
    fields[0].legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)
    figure.colorbar(image, ax=fields, label="speed")
    history.semilogy(misfits)
    history.axhline(NOISE**2, color="0.55", linestyle="--", label="noise")
    history.set(title="Misfit of the recordings", xlabel="step")
    history.legend()
    figure.savefig(path, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--backend", choices=un.list_backends(), default="graph")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--output", type=Path, default="wave_inversion.png", help="for the plot")
    options = parser.parse_args()
    if options.steps < 1:
        parser.error("--steps must be at least 1")
    if not options.output.parent.is_dir():
        parser.error(f"there is no folder {options.output.parent}")
    console = Console(highlight=False, markup=False)

    true = true_speed()
    with un.backend(options.backend):
        recovered, misfits = invert(record(true), options.steps, console)
    plot(true, recovered, misfits, options.output)
    error = np.linalg.norm(recovered - true) / np.linalg.norm(1 - true)
    console.print(f"The misfit went from {misfits[0]:.1e} to {misfits[-1]:.1e}.")
    console.print(f"The error of the field is {error:.0%} of what it was at the start.")
    console.print(f"The plot is in {options.output}.", soft_wrap=True)


if __name__ == "__main__":
    main()
