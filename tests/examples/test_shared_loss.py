import numpy as np

from examples import shared_loss as example


def test_both_libraries_train_to_the_same_weights():
    start, *data = example.problem()
    in_torch, in_jax = (
        fn(start, *data, 50) for fn in (example.train_in_torch, example.train_in_jax)
    )
    assert example.robust_loss(in_jax, *data) < 0.5 * example.robust_loss(start, *data)
    for name in start:
        np.testing.assert_allclose(in_torch[name], in_jax[name], atol=1e-9)
