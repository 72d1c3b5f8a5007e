"""Our functions under JAX's transforms, beside the same functions written in JAX."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import unified as un

X = np.array([[0.3, -1.2, 2.0], [0.7, 0.1, -0.4]])
W = np.array([0.5, -0.25, 1.5])


def model(xp, scan, params, x):
    hidden = xp.tanh(x @ params["w"])
    last = scan(lambda h, row: (xp.sin(h) * row.sum(), None), hidden, x)[0]
    return xp.sum(last**2) + params["w"][xp.argmax(x[0])] ** 3 + xp.max(hidden)


def ours_and_theirs():
    ours = un.as_jax(lambda w, x: model(un, un.scan, {"w": w}, x))
    return ours, lambda w, x: model(jnp, jax.lax.scan, {"w": w}, x)


def in_a_scan(f):
    return lambda w, x: jax.lax.scan(lambda w, _: (w * f(w, x), None), w, length=2)[0].sum()


TRANSFORMS = {
    "plain": lambda f: f,
    "grad": lambda f: jax.value_and_grad(f, (0, 1)),
    "jvp": lambda f: lambda w, x: jax.jvp(f, (w, x), (w, x)),
    "hessian": jax.hessian,
    "reverse twice": lambda f: jax.jacrev(jax.grad(f)),
    "reverse over forward": lambda f: jax.jacrev(jax.jacfwd(f)),
    "vmap": lambda f: lambda w, x: jax.vmap(jax.grad(f), (None, 2))(w, jnp.stack([x, -x], 2)),
    "grad of vmap": lambda f: jax.grad(lambda w, x: jax.vmap(f, (0, None))(w * x, x).sum()),
    "scan": lambda f: jax.grad(in_a_scan(f)),
    "checkpoint": lambda f: jax.grad(jax.checkpoint(f)),
}


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize(("is_wide", "outer"), [(True, lambda f: f), (False, jax.jit)])
def test_each_transform(name, is_wide, outer):
    with jax.enable_x64(is_wide):
        w, x = jnp.asarray(W), jnp.asarray(X)
        results = [jax.tree.leaves(outer(TRANSFORMS[name](f))(w, x)) for f in ours_and_theirs()]
    for found, expected in zip(*results, strict=True):
        tolerance = 200 * np.finfo(expected.dtype).eps
        assert_allclose(found, expected, rtol=tolerance, atol=tolerance, strict=True)


def test_the_program_has_no_callback_and_the_precision_of_the_caller():
    slope = jax.grad(un.as_jax(lambda w: un.sum(un.tanh(un.ones((40, 40)) @ w) / un.arange(1, 41))))
    for precision, word in [("highest", "HIGHEST"), ("bfloat16", "DEFAULT")]:
        with jax.default_matmul_precision(precision):
            text = jax.jit(slope).lower(jnp.ones((40, 40))).as_text()
        assert f"precision = [{word}" in text
        assert "callback" not in text
        assert "f64" not in text


def test_the_derivatives_are_ours():
    clipped = un.custom_gradient(lambda x: (x, lambda g: [un.clip(g, -1, 1)]))
    masked = un.as_jax(lambda x: 5 * un.sum(clipped(un.where(x > 0, un.sqrt(x), 0))))
    for slope in (jax.grad(masked), jax.jit(jax.grad(masked))):
        assert slope(jnp.array([-1.0, 4.0])).tolist() == [0, 0.25]


def test_reverse_mode_through_a_loop_of_unknown_length():
    doubled = un.as_jax(lambda x: un.while_loop(lambda y: y < 10, lambda y: 2 * y, x))
    assert jax.jit(jax.grad(doubled))(jnp.float32(1)) == 16


def test_complex_numbers_follow_the_convention_of_jax():
    z = jnp.array([1 + 2j, -0.5j])
    for transform in (jax.grad, lambda f: lambda z: jax.jvp(jax.grad(f), (z,), (z * 1j,))[1]):
        results = [
            transform(wrap(lambda z, xp=xp: xp.sum(xp.abs(z * z + xp.conj(z) * (1 + 1j)))))(z)
            for wrap, xp in [(un.as_jax, un), (jax.jit, jnp)]
        ]
        assert_allclose(*results, rtol=1e-5)


def test_an_index_out_of_range_is_never_silent():
    pick, x = un.as_jax(lambda x, i: x[i]), jnp.arange(3.0)
    with pytest.raises(un.BoundsError):
        pick(x, jnp.array(3))
    value, slope = jax.jit(jax.value_and_grad(pick))(x, jnp.array(3))
    assert np.isnan(value)
    assert np.isnan(slope).any()
    assert jax.jit(jax.grad(pick))(x, jnp.array(-1)).tolist() == [0, 0, 1]


def test_trees_numbers_and_closures():
    scale = un.Variable(np.float32(2))
    fn = un.as_jax(lambda tree, n, rate: {"y": [scale * rate * tree["x"] ** n], "n": "text"})
    x = jnp.array([3.0], jnp.float16)
    assert fn({"x": x}, 2, 0.5) == {"y": [9], "n": "text"}
    scale.assign(4)
    assert fn({"x": x}, 2, 0.5)["y"] == [18]
    assert jax.jit(un.as_jax(lambda x, rate: x * rate))(x, 0.5).dtype == jnp.float16
    with pytest.raises(un.TraceError, match="updates a tensor from outside"):
        un.as_jax(scale.assign)(1.0)


def test_random_numbers_keep_their_bits_without_64_bit_mode():
    def noisy(key, x):
        return un.nn.dropout(key, x, 0.5) + un.random.normal(un.random.key(1), (8,))

    with un.default_float("float32"):
        expected = noisy(un.random.key(3), un.ones(8)).numpy()
    found = jax.jit(un.as_jax(noisy))(jax.random.key(3), jnp.ones(8))
    assert_allclose(found, expected, strict=True)


def test_a_masked_nan_reaches_no_gradient_of_a_product():
    def loss(w, x):
        return un.sum(un.where(un.isnan(x[:, :1]), 0, un.tanh(x @ w)))

    x, w = np.full((40, 40), 0.01, np.float32), jnp.ones((40, 40))
    padded = np.where(np.arange(40)[:, None] < 30, x, np.nan)
    slope = jax.jit(jax.vmap(jax.grad(un.as_jax(loss)), (None, 0)))
    for batch, counts in [([x, x], [40, 40]), ([x, padded], [40, 30])]:
        found = slope(w, jnp.array(batch))[:, 0, 0]
        assert_allclose(found, np.multiply(counts, 0.01 / np.cosh(0.4) ** 2), rtol=1e-5)


def test_a_step_carries_a_key_and_no_integer_is_cut_short():
    step = jax.jit(un.as_jax(lambda key: un.random.split(key)[0]))
    expected = un.random.split(un.random.split(un.random.key(7))[0])[0].numpy()
    assert_allclose(step(step(jax.random.PRNGKey(7))), expected.astype(np.int32))
    with pytest.raises(un.DomainError, match="jax_enable_x64"):
        un.as_jax(un.negative)(np.array([2**40]))


def test_gradients_across_devices():
    script = """
import jax, jax.numpy as jnp, numpy as np, unified as un
from jax.sharding import Mesh, PartitionSpec as P
jax.config.update("jax_num_cpu_devices", 2)
loss = un.as_jax(lambda w, x: un.scan(lambda total, y: (total + w * w * y, None), 0.0, x)[0])
mesh, x = Mesh(np.array(jax.devices()), ("d",)), jnp.arange(4.0)
total = lambda w, x: jax.lax.psum(loss(w, x), "d")
mapped = jax.shard_map(total, mesh=mesh, in_specs=(P(), P("d")), out_specs=P())
found = [jax.jit(jax.grad(mapped, (0, 1)))(2.0, x)]
with jax.set_mesh(jax.make_mesh((2,), ("d",))):
    found.append(jax.jit(jax.grad(loss, (0, 1)))(2.0, jax.device_put(np.asarray(x), P("d"))))
assert [(a.item(), b.tolist()) for a, b in found] == [(24, [4] * 4)] * 2, found
"""
    subprocess.run([sys.executable, "-c", script], check=True)
