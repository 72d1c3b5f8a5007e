"""Train the digits model across processes, with checkpoints to resume from.

    unified launch -n 2 examples/data_parallel.py --checkpoint digits.safetensors

Stop it at any time and run the same line again: it ends with the weights of an unbroken run.
"""

import argparse
import os

import digits
import numpy as np

import unified as un
from unified import distributed

# Every rank passes the whole batch, of which each device computes a part.
train_step = distributed.data_parallel(digits.train_step, in_axes=(None, None, 0, 0))


def starting_point(checkpoint):
    """Return the checkpoint, or else the first weights. Only rank 0 needs to see the file."""
    layers = digits.initial_layers()
    start = {"step": 0, "layers": layers, "optimiser": digits.OPTIMISER.init(layers)}
    if distributed.rank() == 0 and os.path.exists(checkpoint):
        start = un.load(checkpoint, like=start)
    return distributed.broadcast(start)


def train(training, checkpoint, steps, save_every):
    start = starting_point(checkpoint)
    first, layers, state = start["step"].item() + 1, start["layers"], start["optimiser"]
    print(f"Process {os.getpid()} starts at step {first}.")
    for step in range(first, steps + 1):
        # A batch depends on its step alone, so a restart sees the same ones.
        rows = np.random.default_rng(step).integers(len(training.labels), size=digits.BATCH_SIZE)
        images, labels = training.images[rows], training.labels[rows]
        loss, layers, state = train_step(layers, state, images, labels)
        if distributed.rank() == 0 and (step % save_every == 0 or step == steps):
            un.save(checkpoint, {"step": step, "layers": layers, "optimiser": state})
            print(f"Saved step {step}, with a loss of {loss.item():.6f}.")
    return layers


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--checkpoint", default="digits.safetensors", metavar="FILE")
    parser.add_argument("--steps", type=int, default=digits.STEPS)
    parser.add_argument("--save-every", type=int, default=100, metavar="STEPS")
    options = parser.parse_args()
    if min(options.steps, options.save_every) < 1:
        parser.error("--steps and --save-every must be at least 1")
    training, held_out = digits.load_data()

    distributed.initialize()
    with un.backend("jax"):
        layers = train(training, options.checkpoint, options.steps, options.save_every)
        if distributed.rank() == 0:
            guesses = un.argmax(digits.predict(layers, held_out.images), axis=1)
            print(f"Held-out accuracy: {un.mean(guesses == held_out.labels).item():.2%}")
    distributed.shutdown()


if __name__ == "__main__":
    main()
