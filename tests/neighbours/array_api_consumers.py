"""Libraries that stay inside the Array API standard, run on tensors. It needs SCIPY_ARRAY_API=1."""

import array_api_extra as xpx
import einops.array_api as einops
import numpy as np
import scipy.fft
import scipy.integrate
import scipy.signal
import scipy.special
import scipy.stats

import unified as un

CALLS = {
    "softmax": lambda x: scipy.special.softmax(x, axis=1),
    "log_softmax": lambda x: scipy.special.log_softmax(x, axis=0),
    "logsumexp": lambda x: scipy.special.logsumexp(x, axis=1),
    "erf": scipy.special.erf,
    "ndtri": lambda x: scipy.special.ndtri(scipy.special.expit(x)),
    "entropy": lambda x: scipy.stats.entropy(x * x, axis=1),
    "zscore": lambda x: scipy.stats.zscore(x, axis=1, ddof=1),
    "skew": lambda x: scipy.stats.skew(x, axis=1),
    "gmean": lambda x: scipy.stats.gmean(x * x, axis=1),
    "fftconvolve": lambda x: scipy.signal.fftconvolve(x, x[:2, 1:], mode="same"),
    "rfft": lambda x: abs(scipy.fft.rfft(x)),
    "trapezoid": scipy.integrate.trapezoid,
    "cov": xpx.cov,
    "kron": lambda x: xpx.kron(x, x),
    "sinc": xpx.sinc,
    "pad": lambda x: xpx.pad(x, 1),
    "at": lambda x: xpx.at(x, x > 0).set(2.0, copy=True),
    "rearrange": lambda x: einops.rearrange(x, "a (b c) -> c (b a)", c=2),
    "reduce": lambda x: einops.reduce(x, "a (b c) -> b", "max", c=2),
    "repeat": lambda x: einops.repeat(x, "a b -> a (n b)", n=2),
}


def check(name, call):
    rng = np.random.default_rng(0)
    x, along = rng.normal(size=(2, 3, 4))
    weights = rng.normal(size=call(x).shape)
    slope = np.sum(weights * (call(x + 1e-6 * along) - call(x - 1e-6 * along))) / 2e-6
    gradient = un.grad(lambda x: un.sum(call(x) * weights))
    for backend in ("numpy", "graph", "jax"):
        for mode in (lambda fn: fn, un.function)[backend == "jax" :]:
            with un.backend(backend):
                value, found = mode(lambda x: (call(x), gradient(x)))(un.asarray(x))
            assert isinstance(value, un.Tensor), name
            np.testing.assert_allclose(value.numpy(), call(x), 1e-12, 1e-13, err_msg=name)
            np.testing.assert_allclose(np.sum(found.numpy() * along), slope, 1e-6, err_msg=name)


if __name__ == "__main__":
    for item in CALLS.items():
        check(*item)
