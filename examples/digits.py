"""Train one multilayer perceptron on handwritten digits, on each backend in turn.

The data is the test set of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak,
UCI Machine Learning Repository), as it ships with scikit-learn: 1,797 images of 8 by 8 pixels.
"""

import argparse
import sys
import time
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rich.console import Console
from rich.progress import track
from rich.table import Table

import unified as un
from unified.conformance import check_gradients

BACKENDS = ("numpy", "graph", "jax")
LAYER_SIZES = (64, 128, 10)
STEPS = 1000
BATCH_SIZE = 64
OPTIMISER = un.optim.sgd(0.1, momentum=0.9)
COMPARED_STEPS = 50


class Data(NamedTuple):
    images: np.ndarray
    labels: np.ndarray


class Run(NamedTuple):
    losses: list[float]
    accuracy: float
    step_seconds: float


def load_data():
    """Return four fifths of the digits to train on, and one fifth to hold out."""
    try:
        from sklearn.datasets import load_digits
    except ModuleNotFoundError:
        sys.exit("This example reads its data from scikit-learn: pip install scikit-learn")
    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    parts = np.split(order, [len(order) * 4 // 5])
    return [Data(images[part] / 16, labels[part]) for part in parts]


def initial_layers():
    rng = np.random.default_rng(1)
    return [
        {"w": rng.normal(0, fan_in**-0.5, (fan_in, fan_out)), "b": np.zeros(fan_out)}
        for fan_in, fan_out in pairwise(LAYER_SIZES)
    ]


def predict(layers, x):
    for layer in layers[:-1]:
        x = un.tanh(x @ layer["w"] + layer["b"])
    return x @ layers[-1]["w"] + layers[-1]["b"]


def loss(layers, images, labels):
    return un.mean(un.nn.cross_entropy(predict(layers, images), labels))


@un.function
def train_step(layers, state, images, labels):
    """Take one step of the optimiser. Return the loss before it, the new layers and its state."""
    value, gradients = un.value_and_grad(loss)(layers, images, labels)
    updates, state = OPTIMISER.update(gradients, state, layers)
    return value, un.optim.apply_updates(layers, updates), state


def train(backend, training, held_out, steps=STEPS, console=None):
    """Train from the same weights on the same batches, whatever the backend."""
    batches = np.random.default_rng(2).integers(len(training.labels), size=(steps, BATCH_SIZE))
    losses, seconds = [], []
    with un.backend(backend):
        layers = un.tree_map(un.asarray, initial_layers())
        state = OPTIMISER.init(layers)
        for rows in track(batches, f"{backend:6}", console=console, disable=console is None):
            start = time.perf_counter()
            images, labels = training.images[rows], training.labels[rows]
            value, layers, state = train_step(layers, state, images, labels)
            losses.append(value.item())
            seconds.append(time.perf_counter() - start)
        guesses = un.argmax(predict(layers, held_out.images), axis=1)
        accuracy = un.mean(guesses == held_out.labels).item()
    return Run(losses, accuracy, float(np.median(seconds)))


def summary(runs):
    table = Table("backend", "loss", "held-out accuracy", "step time")
    for backend, run in runs.items():
        recent_loss = np.mean(run.losses[-COMPARED_STEPS:])
        table.add_row(
            backend, f"{recent_loss:.6f}", f"{run.accuracy:.2%}", f"{run.step_seconds * 1e3:.2f} ms"
        )
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--backend", action="append", choices=un.list_backends(), help="repeatable")
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args()
    if options.steps < 1:
        parser.error("--steps must be at least 1")
    backends = options.backend or BACKENDS
    training, held_out = load_data()
    console = Console(highlight=False, markup=False)

    images, labels = training.images[:BATCH_SIZE], training.labels[:BATCH_SIZE]
    with console.status("Checking gradients"):
        report = check_gradients(loss, initial_layers(), images, labels, backends=backends)
    console.print(str(report))

    runs = {name: train(name, training, held_out, options.steps, console) for name in backends}
    if len(runs) > 1:
        curves = np.array([run.losses[:COMPARED_STEPS] for run in runs.values()])
        console.print(
            f"Over the first {curves.shape[1]} steps, the float64 loss curves differ by at most "
            f"{np.ptp(curves, axis=0).max():.1e}."
        )
    console.print(summary(runs))


if __name__ == "__main__":
    main()
