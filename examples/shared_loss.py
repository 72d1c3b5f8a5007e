"""Write a loss once, and train with it in a PyTorch module and in a jitted JAX step with optax.

The task is a made-up regression with outliers, and with targets that are missing.
"""

import argparse
import sys

import jax
import numpy as np

import unified as un

try:
    import optax
    import torch
except ModuleNotFoundError:
    sys.exit("This example needs two more packages: pip install optax torch")

FEATURES, HIDDEN, SAMPLES = 16, 64, 2048
RATE = 0.01


def robust_loss(params, x, targets):
    """The mean Cauchy loss of a small network, over the targets that are not NaN."""
    predicted = un.tanh(x @ params["w1"] + params["b1"]) @ params["w2"]
    is_known = ~un.isnan(targets)
    errors = un.where(is_known, predicted - targets, 0)
    return un.sum(un.log1p(errors**2)) / un.sum(is_known)


def problem():
    """Return the first weights, the inputs and the targets."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(SAMPLES, FEATURES))
    targets = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + 0.05 * rng.standard_cauchy(SAMPLES)
    targets[rng.random(SAMPLES) < 0.1] = np.nan
    w1, w2 = rng.normal(size=(FEATURES, HIDDEN)) / 4, rng.normal(size=HIDDEN) / 8
    return {"w1": w1, "b1": np.zeros(HIDDEN), "w2": w2}, x, targets


class Regression(torch.nn.Module):
    def __init__(self, start):
        super().__init__()
        self.weights = torch.nn.ParameterDict({k: torch.tensor(w) for k, w in start.items()})
        self.loss = un.as_torch(un.function(robust_loss))

    def forward(self, x, targets):
        return self.loss(dict(self.weights), x, targets)


def train_in_torch(start, x, targets, steps):
    model, data = Regression(start), (torch.tensor(x), torch.tensor(targets))
    optimiser = torch.optim.Adam(model.parameters(), RATE)
    for _ in range(steps):
        optimiser.zero_grad()
        model(*data).backward()
        optimiser.step()
    return {name: w.detach().numpy() for name, w in model.weights.items()}


@jax.enable_x64(True)
def train_in_jax(params, x, targets, steps):
    optimiser, loss = optax.adam(RATE), un.as_jax(robust_loss)

    @jax.jit
    def step(params, state):
        updates, state = optimiser.update(jax.grad(loss)(params, x, targets), state)
        return optax.apply_updates(params, updates), state

    state = optimiser.init(params)
    for _ in range(steps):
        params, state = step(params, state)
    return jax.tree.map(np.asarray, params)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--backend", default="graph", help="runs the loss for PyTorch")
    options = parser.parse_args()
    start, *data = problem()
    with un.backend(options.backend):
        in_torch = train_in_torch(start, *data, options.steps)
    in_jax = train_in_jax(start, *data, options.steps)
    for label, params in [("at the start", start), ("by PyTorch", in_torch), ("by JAX", in_jax)]:
        print(f"Loss {label}: {robust_loss(params, *data):.6f}")
    apart = max(np.max(np.abs(in_torch[name] - in_jax[name])) for name in start)
    print(f"The two sets of weights differ by at most {apart:.1e}.")


if __name__ == "__main__":
    main()
