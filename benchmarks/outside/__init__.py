"""Gradients from outside this project, after GradBench, beside `jax.jit`."""
