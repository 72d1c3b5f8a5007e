"""The ways in which a rule is made wrong. They know nothing of the inputs that are drawn."""

from collections.abc import Callable
from typing import NamedTuple


def unbroadcast(g, shape, leading=lambda g: g.sum(0), stretched=lambda g, axis: g.sum(axis)):
    """Return a gradient in the shape of its input."""
    while g.ndim > len(shape):
        g = leading(g)
    for axis, size in enumerate(shape):
        if size == 1 and g.shape[axis] != 1:
            g = stretched(g, axis).reshape((*g.shape[:axis], 1, *g.shape[axis + 1 :]))
    return g


class Mutator(NamedTuple):
    """Each function changes one stage of a rule. `lib` is a `Library`."""

    kind: str
    name: str
    applies: Callable = lambda rule: True
    inputs: Callable = lambda lib, xs: xs
    cotangent: Callable = lambda lib, g: g
    terms: Callable = lambda terms: terms
    gradient: Callable = lambda lib, g, x: g  # of the last input
    first_gradient: Callable = lambda lib, g, x: g
    unbroadcast: Callable = unbroadcast
    order: int = 1
    is_linear: bool = True  # in the cotangent, as the rule of a `custom_jvp` must be


def is_real(rule):
    return not rule.is_complex


def has_two(rule):
    return len(rule.ranks) > 1


def has_two_alike(rule):
    return rule.ranks in ([0, 0], [1, 1])


def is_rectangular(rule):
    return rule.signature.startswith("(m,k)")


def has_terms(rule):
    return rule.name in ("cube", "silu", "sincos", "gate", "softmax", "rms_norm", "gram")


def has_slope_at_zero(rule):
    return rule.name not in ("huber", "ratio") and is_real(rule)


def scaled(kind, factor):
    return Mutator(kind, f"times {factor!r}", gradient=lambda lib, g, x: g * factor)


def wrong_where(kind, name, condition, factor=1.01, applies=is_real):
    def gradient(lib, g, x):
        return lib.xp.where(condition(x), g * factor, g)

    return Mutator(kind, name, applies, gradient=gradient)


def without_last_term(terms):
    longest = max(terms, key=len)
    return [x[:-1] if x is longest else x for x in terms]


def badly_summed(name, **how):
    return Mutator(
        "un-broadcasting", name, has_two, unbroadcast=lambda g, shape: unbroadcast(g, shape, **how)
    )


def transposed_unless_square(lib, g, x):
    return g if x.shape[-1] == x.shape[-2] else g.mT.reshape(g.shape)


def only_eight(lib, g, x):
    return lib.xp.concatenate([g[..., :8], 0 * g[..., 8:]], -1)


def through_float32(lib, x):
    return lib.cast(
        lib.cast(x, lib.xp.complex64 if "complex" in str(x.dtype) else lib.xp.float32), x.dtype
    )


RIGHT = Mutator("none", "no fault")
MUTATORS = [
    scaled("sign", -1),
    scaled("factor", 2),
    scaled("factor", 0),
    scaled("small error", 1 + 1e-4),
    scaled("small error", 1 - 1e-6),
    scaled("small error", 1 + 1e-7),
    Mutator("missing term", "the last", has_terms, terms=without_last_term),
    Mutator("swapped inputs", "as saved", has_two_alike, inputs=lambda lib, xs: xs[::-1]),
    Mutator("swapped inputs", "as returned", has_two_alike, terms=lambda terms: terms[::-1]),
    wrong_where("negative inputs", "below 0", lambda x: x < 0),
    wrong_where("negative inputs", "below -4", lambda x: x < -4),
    wrong_where("large inputs", "beyond 15", lambda x: abs(x) > 15),
    wrong_where("large inputs", "beyond 500", lambda x: abs(x) > 500, float("nan")),
    wrong_where("branch", "from 2.2 to 2.6", lambda x: abs(x - 2.4) < 0.2),
    wrong_where("branch", "within 0.01 of 0", lambda x: abs(x) < 0.01, 0.5, has_slope_at_zero),
    wrong_where("branch", "at 0", lambda x: x == 0, 0, has_slope_at_zero),
    wrong_where("branch", "at 1", lambda x: x == 1, 0),
    Mutator(
        "cotangent", "its sign is lost", cotangent=lambda lib, g: abs(g) + 0 * g, is_linear=False
    ),
    Mutator(
        "cotangent",
        "it is clipped at 1",
        is_real,
        cotangent=lambda lib, g: lib.xp.clip(g, -1, 1),
        is_linear=False,
    ),
    badly_summed("a mean over added axes", leading=lambda g: g.sum(0) / max(len(g), 1)),
    badly_summed("the first of added axes", leading=lambda g: g[:1].sum(0)),
    badly_summed(
        "a mean over stretched axes", stretched=lambda g, axis: g.sum(axis) / max(g.shape[axis], 1)
    ),
    Mutator("non-square", "reshaped", is_rectangular, first_gradient=transposed_unless_square),
    Mutator(
        "non-square",
        "divided by the other size",
        is_rectangular,
        first_gradient=lambda lib, g, x: g * x.shape[-1] / max(x.shape[-2], 1),
    ),
    Mutator(
        "non-square",
        "cut to a square",
        is_rectangular,
        first_gradient=lambda lib, g, x: lib.xp.concatenate(
            [g[..., : x.shape[-1], :], 0 * g[..., x.shape[-1] :, :]], -2
        ),
    ),
    Mutator("long axes", "only 8 elements", lambda rule: rule.ranks[-1], gradient=only_eight),
    Mutator(
        "conjugate",
        "of the inputs",
        lambda rule: rule.is_complex,
        inputs=lambda lib, xs: list(map(lib.xp.conj, xs)),
    ),
    Mutator(
        "conjugate",
        "of the cotangent",
        lambda rule: rule.is_complex,
        cotangent=lambda lib, g: lib.xp.conj(g),
    ),
    Mutator(
        "conjugate",
        "of the gradient",
        lambda rule: rule.is_complex,
        gradient=lambda lib, g, x: lib.xp.conj(g),
    ),
    Mutator(
        "float32",
        "the inputs are saved so",
        inputs=lambda lib, xs: [through_float32(lib, x) for x in xs],
    ),
    Mutator(
        "float32", "the gradient passes it", gradient=lambda lib, g, x: through_float32(lib, g)
    ),
    Mutator(
        "second order", "detached inputs", inputs=lambda lib, xs: list(map(lib.stop, xs)), order=2
    ),
    Mutator(
        "second order",
        "a detached cotangent",
        cotangent=lambda lib, g: lib.stop(g),
        order=2,
        is_linear=False,
    ),
    Mutator(
        "second order",
        "0.1% of the inputs is detached",
        inputs=lambda lib, xs: [x + (lib.stop(x) - x) / 1000 for x in xs],
        order=2,
    ),
]
