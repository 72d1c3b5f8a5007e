"""Functions of PyTorch and JAX themselves, with references from NumPy and SciPy."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special as sp
import torch
import torch.nn.functional as F

import unified as un
from unified.conformance import Mismatch, check_function

UNARY, BINARY, ROW, REDUCTION = "()->()", "(),()->()", "(n)->(n)", "(n)->()"
COMPLEX = ("complex64", "complex128")


class Own(NamedTuple):
    name: str
    fn: Callable
    signature: str
    reference: Callable | None = None
    dtypes: tuple = ("float32", "float64")

    def mismatch(self, order):
        """Return what `check_function` raises, or None. It gets no domain."""
        wrap = un.wrap_torch if self.name.startswith("torch") else un.wrap_jax
        options = {"reference": self.reference, "dtypes": self.dtypes, "order": order}
        try:
            check_function(wrap(self.fn), self.signature, backends=["numpy"], **options)
        except Mismatch as error:
            return error
        return None


def gelu(x):
    return x * sp.ndtr(x)


def layer_norm(x):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5)


OWN = [
    Own("torch.tan", torch.tan, UNARY, np.tan),
    Own("torch.tanh", torch.tanh, UNARY, np.tanh),
    Own("torch.log", torch.log, UNARY, np.log),
    Own("torch.sqrt", torch.sqrt, UNARY, np.sqrt),
    Own("torch.acos", torch.acos, UNARY, np.arccos),
    Own("torch.expm1", torch.expm1, UNARY, np.expm1),
    Own("torch.abs", torch.abs, UNARY, np.abs),
    Own("torch.floor", torch.floor, UNARY, np.floor),
    Own("torch.erfinv", torch.erfinv, UNARY, sp.erfinv),
    Own("torch.lgamma", torch.lgamma, UNARY, sp.gammaln),
    Own("torch.sigmoid", torch.sigmoid, UNARY, sp.expit),
    Own("torch.sinc", torch.sinc, UNARY, np.sinc),
    Own("torch.gelu", F.gelu, UNARY, gelu),
    Own("torch.silu", F.silu, UNARY, lambda x: x * sp.expit(x)),
    Own("torch.softplus", F.softplus, UNARY),
    Own("torch.hardswish", F.hardswish, UNARY, lambda x: x * np.clip(x + 3, 0, 6) / 6),
    Own("torch.pow", torch.pow, BINARY, np.power),
    Own("torch.atan2", torch.atan2, BINARY, np.arctan2),
    Own("torch.maximum", torch.maximum, BINARY, np.maximum),
    Own("torch.remainder", torch.remainder, BINARY, np.remainder),
    Own("torch.xlogy", torch.xlogy, BINARY, sp.xlogy),
    Own("torch.clamp", torch.clamp, "(),(),()->()", np.clip),
    Own("torch.softmax", lambda x: x.softmax(-1), ROW, sp.softmax),
    Own("torch.cumprod", lambda x: x.cumprod(-1), ROW, np.cumprod),
    Own("torch.layer_norm", lambda x: F.layer_norm(x, x.shape[-1:]), ROW, layer_norm),
    Own("torch.sort", lambda x: tuple(x.sort(-1)), "(n)->(n),(n)"),
    Own("torch.median", lambda x: x.median(-1).values, REDUCTION),
    Own("torch.prod", lambda x: x.prod(-1), REDUCTION, np.prod),
    Own("torch.logsumexp", lambda x: x.logsumexp(-1), REDUCTION, sp.logsumexp),
    Own("torch.norm", lambda x: torch.linalg.vector_norm(x, dim=-1), REDUCTION, np.linalg.norm),
    Own("torch.matmul", torch.matmul, "(m?,k),(k,n?)->(m?,n?)", np.matmul),
    Own("torch.inv", torch.linalg.inv, "(n,n)->(n,n)", np.linalg.inv),
    Own("torch.det", torch.linalg.det, "(n,n)->()", np.linalg.det),
    Own("torch.svdvals", torch.linalg.svdvals, "(m,n)->(k)", np.linalg.svdvals),
    Own("torch.log, complex", torch.log, UNARY, np.log, COMPLEX),
    Own("torch.vecdot, complex", torch.linalg.vecdot, "(n),(n)->()", np.vecdot, COMPLEX),
    Own("jax.tanh", jnp.tanh, UNARY, np.tanh),
    Own("jax.log1p", jnp.log1p, UNARY, np.log1p),
    Own("jax.arccosh", jnp.arccosh, UNARY, np.arccosh),
    Own("jax.cbrt", jnp.cbrt, UNARY, np.cbrt),
    Own("jax.sinc", jnp.sinc, UNARY, np.sinc),
    Own("jax.relu", jax.nn.relu, UNARY, lambda x: np.maximum(x, 0)),
    Own("jax.elu", jax.nn.elu, UNARY, lambda x: np.where(x > 0, x, np.expm1(x))),
    Own("jax.softplus", jax.nn.softplus, UNARY, lambda x: np.logaddexp(x, 0)),
    Own("jax.gelu", jax.nn.gelu, UNARY),
    Own("jax.logit", jax.scipy.special.logit, UNARY, sp.logit),
    Own("jax.hypot", jnp.hypot, BINARY, np.hypot),
    Own("jax.logaddexp", jnp.logaddexp, BINARY, np.logaddexp),
    Own("jax.divide", jnp.divide, BINARY, np.divide),
    Own("jax.log_softmax", jax.nn.log_softmax, ROW, sp.log_softmax),
    Own("jax.sort", jnp.sort, ROW, np.sort),
    Own("jax.max", lambda x: x.max(-1), REDUCTION, np.max),
    Own("jax.std", lambda x: x.std(-1), REDUCTION, np.std),
    Own("jax.cross", jnp.cross, "(3),(3)->(3)", np.cross),
    Own("jax.slogdet", lambda a: tuple(jnp.linalg.slogdet(a)), "(n,n)->(),()", np.linalg.slogdet),
    Own("jax.sqrt, complex", jnp.sqrt, UNARY, np.sqrt, COMPLEX),
]


def in_torch(*values):
    return [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in values]


def torch_second(fn, *values):
    """Return the derivative in the first input, and then in the last."""
    xs = in_torch(*values)
    (slope,) = torch.autograd.grad(fn(*xs), xs[0], create_graph=True)
    return torch.autograd.grad(slope, xs[-1])[0].item()


def torch_gradient(fn, *values):
    xs = in_torch(*values)
    try:
        return torch.autograd.grad(fn(*xs).sum(), xs)[0].flatten()[0].item()
    except RuntimeError:
        return np.nan


class RealFault(NamedTuple):
    """`found` asks the library alone, with none of our code. `right` is from calculus."""

    what: str
    found: Callable
    right: float

    def is_still_there(self):
        return not np.isclose(self.found(), self.right, rtol=1e-3)


REAL_FAULTS = {
    "torch.sinc": RealFault(
        "the second derivative at 0 is NaN",
        lambda: torch_second(torch.sinc, 0.0),
        -(np.pi**2) / 3,
    ),
    "torch.pow": RealFault(
        "the derivative in x and then in y is 0 at y = 0",
        lambda: torch_second(torch.pow, 2.0, 0.0),
        0.5,
    ),
    "torch.clamp": RealFault(
        "the backward pass raises if min has more elements than the input and max",
        lambda: torch_gradient(torch.clamp, [0.5], [0.0, 0.1], 2.0),
        2.0,
    ),
    "torch.det": RealFault(
        "the gradient at a singular matrix is 0",
        lambda: torch_gradient(torch.linalg.det, [[1.0, 2.0], [1.0, 2.0]]),
        2.0,
    ),
    "jax.hypot": RealFault(
        "the second derivative is wrong where |x| = |y|",
        lambda: float(jax.grad(jax.grad(jnp.hypot))(1.0, 1.0)),
        2**-1.5,
    ),
}
