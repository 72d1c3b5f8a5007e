"""Functions with right gradient rules, written once for `xp`: `torch` or `jax.numpy`.

A rule takes the cotangents and the inputs. For each input it gives the terms of the gradient, with
the leading axes of the result. Complex rules follow PyTorch's convention.
"""

from collections.abc import Callable
from typing import NamedTuple


class Rule(NamedTuple):
    name: str
    signature: str
    forward: Callable
    backward: Callable
    is_complex: bool = False

    @property
    def ranks(self):
        """The number of core axes of each input."""
        cores = self.signature.partition("->")[0][1:-1].split("),(")
        return [len(core.split(",")) if core else 0 for core in cores]


def total(x):
    return x.sum(-1)[..., None]


def sigmoid(xp, x):
    return (1 + xp.tanh(x / 2)) / 2


def softmax(xp, x):
    powers = xp.exp(x - xp.amax(x, -1)[..., None])
    return powers / total(powers)


def rms(xp, x):
    return xp.sqrt(total(x * x) / x.shape[-1] + 1e-3)


def solve(xp, a, b):
    lanes = xp.broadcast_shapes(a.shape[:-2], b.shape[:-1])
    return xp.linalg.solve(
        xp.broadcast_to(a, (*lanes, *a.shape[-2:])), b[..., None] + 0 * a[..., :1]
    )[..., 0]


def solve_rule(xp, g, a, b):
    back = solve(xp, a.mT, g)
    return [-back[..., :, None] * solve(xp, a, b)[..., None, :]], [back]


RULES = [
    Rule("cube", "()->()", lambda xp, x: x**3 + x, lambda xp, g, x: ([3 * g * x * x, g],)),
    Rule(
        "silu",
        "()->()",
        lambda xp, x: x * sigmoid(xp, x) + x / 8,
        lambda xp, g, x: ([g * (s := sigmoid(xp, x)), g * x * s * (1 - s), g / 8],),
    ),
    Rule(
        "huber",
        "()->()",
        lambda xp, x: xp.where(abs(x) < 1, x * x / 2, abs(x) - 0.5),
        lambda xp, g, x: ([g * xp.clip(x, -1, 1)],),
    ),
    Rule(
        "sincos",
        "()->(),()",
        lambda xp, x: (xp.sin(x), xp.cos(x)),
        lambda xp, g, h, x: ([g * xp.cos(x), -h * xp.sin(x)],),
    ),
    Rule(
        "gate",
        "(),()->()",
        lambda xp, x, y: x * xp.sin(y) + y,
        lambda xp, g, x, y: ([g * xp.sin(y)], [g * x * xp.cos(y), g]),
    ),
    Rule(
        "ratio",
        "(),()->()",
        lambda xp, x, y: x / y,
        lambda xp, g, x, y: ([g / y], [-g * x / y / y]),
    ),
    Rule(
        "softmax",
        "(n)->(n)",
        softmax,
        lambda xp, g, x: ([g * (y := softmax(xp, x)), -y * total(g * y)],),
    ),
    Rule(
        "rms_norm",
        "(n),(n)->(n)",
        lambda xp, x, w: x / rms(xp, x) * w,
        lambda xp, g, x, w: (
            [g * w / (r := rms(xp, x)), -x * total(g * w * x) / r**3 / x.shape[-1]],
            [g * x / r],
        ),
    ),
    Rule(
        "matvec",
        "(m,k),(k)->(m)",
        lambda xp, a, x: (a * x[..., None, :]).sum(-1),
        lambda xp, g, a, x: ([g[..., None] * x[..., None, :]], [(a * g[..., None]).sum(-2)]),
    ),
    Rule(
        "matmul",
        "(m,k),(k,n)->(m,n)",
        lambda xp, a, b: a @ b,
        lambda xp, g, a, b: ([g @ b.mT], [a.mT @ g]),
    ),
    Rule(
        "gram",
        "(m,k)->(k,k)",
        lambda xp, a: a.mT @ a,
        lambda xp, g, a: ([a @ g, a @ g.mT],),
    ),
    Rule("solve", "(n,n),(n)->(n)", solve, solve_rule),
    Rule(
        "complex_product",
        "(),()->()",
        lambda xp, x, y: x * x * y,
        lambda xp, g, x, y: ([2 * g * xp.conj(x * y)], [g * xp.conj(x * x)]),
        is_complex=True,
    ),
    Rule(
        "complex_dot",
        "(n),(n)->()",
        lambda xp, x, y: (xp.conj(x) * y).sum(-1),
        lambda xp, g, x, y: ([xp.conj(g[..., None]) * y], [g[..., None] * x]),
        is_complex=True,
    ),
]
