import jax
import numpy as np
import pytest
from scipy import optimize

import unified as un

X, W = np.array([0.5, -1.0, 2.0]), np.arange(6.0).reshape(2, 3) / 7


@pytest.mark.parametrize("name", ["jacobian", "hessian"])
def test_trees_are_laid_out_as_in_jax(mode, name):
    def fn(p, x):
        return {"vector": (p["w"] @ x) ** 3, "scalar": (x * x).sum() * p["w"][0, 1]}

    with jax.enable_x64(True):
        expected = jax.jit(getattr(jax, name)(fn, (0, 1)))({"w": W}, X)
    found = mode(getattr(un, name)(fn, (0, 1)))({"w": W}, X)
    found = un.tree_map(un.Tensor.numpy, found)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-13, strict=True), found, expected)


def test_rosenbrocks_hessian_at_its_minimum_and_with_a_named_size():
    def rosenbrock(x):
        return un.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    graph = un.make_graph(un.hessian(rosenbrock), un.TensorSpec(("n",), float))
    for x in (np.ones(4), X):
        np.testing.assert_allclose(graph(x).numpy(), optimize.rosen_hess(x), 1e-13)


def test_aux():
    hessian, aux = un.hessian(lambda x: (x**3, "note"), has_aux=True)(2.0)
    assert (hessian.item(), aux) == (12, "note")


@pytest.mark.parametrize("fn", [un.argmax, lambda x: x * 1j])
def test_outputs_must_be_real_floats(fn):
    with pytest.raises(un.GradientError, match="real floats"):
        un.jacobian(fn)(X)
