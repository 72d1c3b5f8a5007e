"""Several processes as one group, on `jax.distributed`."""
