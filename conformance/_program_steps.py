"""The steps of random programs, as source. Each makes a value `{v}` of two others, `{a}` and `{b}`.

In the body of a loop or a branch, `{f}` stands for a random expression of `s` and `x`, and `{g}`
for the same of `s` and `{b}`. Both are between -1 and 1.
"""

# Each is finite wherever its operands are, and so are its derivatives. The simplest come first.
EXPRESSIONS = [
    "{a} + {b}", "{a} * {b}", "{a} - {b}", "-{a}", "{a} * 0.3", "{a} / (1 + {b} * {b})", "{a} ** 3",
    "un.tanh({a})", "un.sin({a})", "un.cos({a})", "un.exp(-un.square({a}))", "un.abs({a})",
    "un.log(2 + {a} * {a})", "un.log1p({a} * {a})", "un.sqrt(1 + {a} * {a})",
    "(2 + un.sin({a})) ** un.cos({b})", "un.maximum({a}, {b})", "un.minimum({a}, {b})",
    "un.clip({a}, -1, 1)", "un.where({a} > 0.3, {b}, {a})", "un.nn.relu({a})",
    "un.sum({a})", "un.sum({a}, axis=0)", "un.mean({a}, axis=-1, keepdims=True)",
    "un.max({a}, axis=-1, keepdims=True)", "un.min({a})", "{a} @ {b}", "{a} @ {b}.T", "{a}.T",
    "un.reshape({a}, (-1, 3))", "un.broadcast_to({a}, (2, 3))", "un.concat([{a}, {b}])[1::2]",
    "un.stack([{a}, {b}])", "{a}[::-1]", "{a}[0]", "{a}[..., [2, 0, 0]]",
    "un.nn.softmax({a}, axis=-1)", "un.nn.log_softmax({a}, axis=0)",
    "un.nn.logsumexp({a}, axis=-1)", "un.atan({a})", "un.asinh({a})", "un.logaddexp({a}, {b})",
    "un.hypot({a}, 2 + un.sin({b}))", "un.prod({a}, axis=-1)", "un.cumulative_sum({a}, axis=0)",
    "un.cumulative_prod({a}, axis=-1)", "un.var({a}, axis=-1)", "un.sort({a}, axis=-1)",
    "un.roll({a}, 1)", "un.einsum('...i,...i->...', {a}, {b})",
    "un.imag(un.exp(1j * {a}) * ({b} + 2j))",
]  # fmt: skip

# No sum of the inputs is so close to this that rounding could decide a branch.
_IS_HIGH = "un.sum({b}) > 0.3137"
_COUNT = "un.sum({b} > 0.3137)"
_ROW = f"i = {_COUNT} % {{a}}.shape[0]; "
_COPY = "{v} = {a}.copy(); "

_UPDATES = [
    _COPY + "{v}[..., 1] = un.sum({b})",
    _COPY + "{v} += {b}",
    _COPY + "{v}[1:] = {v}[:-1]",
    _COPY + "{v}[::2] *= un.cos({b})[-1]; {v} = {v} - {a}[::-1]",
    "t = un.sin({a}); {v} = t.copy(); {v}[..., :2] = {b}[..., -2:]; {v} = {v} * t",
    _ROW + _COPY + "{v}[i] = un.sin({b}[-1])",
    _ROW + "{v} = {a} * 0.5; t = {v}[i].copy(); {v}[i] += {v}[i - 1]; {v}[i - 1] = t",
    _ROW + _COPY + "{v}[un.stack([i, i - 1])] = un.mean({b}); {v} = {v} + {a}[i]",
    _ROW + _COPY + "{v}[i : i + 1] += un.cos({a}[i : i + 1])",
    _COPY + "{v}[[-1, 0]] = {b}[:2]",
    "{v} = un.scatter_add({a}, un.astype({a} > 0.3137, 'int64')[..., 0], un.mean({b}))",
    "{v} = un.scatter_add({a}, un.asarray([0, -1, 0]), {b}[0]) * un.cos({a})",
]

_BRANCHES = [
    f"{{v}} = un.cond({_IS_HIGH}, lambda s: s + {{g}}, lambda s: -s, {{a}})",
    f"{{v}} = un.cond({_IS_HIGH}, lambda s, x: s, lambda s, x: s * {{f}}, {{a}}, {{b}})",
    f"s, t = un.cond({_IS_HIGH}, lambda s: (s, s * {{g}}), lambda s: (un.cos(s), s), {{a}}); "
    "{v} = s - t * 0.5",
    f"""\
def branch(s):
    t = s.copy()
    t[0] = un.mean({{g}})
    return t + s[::-1]
{{v}} = un.cond({_IS_HIGH}, un.sin, branch, {{a}})""",
]

# They take a few rows only, since eager code and finite differences run each step many times.
_LOOPS = [
    "{v} = un.scan(lambda s, x: (s * 0.5 + {f}, ()), {a}[0], {b}[:5])[0]",
    "{v} = un.scan(lambda s, x: ({f} - s * 0.5, s * x), {a}[-1], {b}[:5], reverse=True)[1]",
    "s, t = un.scan(lambda s, _: (s * 0.5 + {g}, s), {a}, length=3); {v} = s + t[1]",
    "{v} = un.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, un.sin(s[1])), (0, {a}), 2)[1]",
    f"""\
def step(state):
    i, s = state
    return i + 1, s * 0.5 + {{g}}
{{v}} = un.while_loop(lambda state: state[0] < {_COUNT} % 4, step, (0, {{a}}), max_steps=4)[1]""",
    # The state is swapped; then a part of it is passed through.
    """\
def step(state, x):
    s, t = state
    return (t, s * 0.5 + {f}), t
(s, t), ys = un.scan(step, ({a}[0], un.cos({a}[-1])), {b}[:5])
{v} = ys + s * t""",
    """\
def step(state):
    i, s, x = state
    return i + 1, s * 0.5 + {f}, x
_, s, x = un.while_loop(lambda state: state[0] < 5, step, (0, {a}, {b}), max_steps=3)
{v} = s + un.mean(x)""",
    # A row of the state is updated, and the old state is read before or after that.
    """\
def step(state):
    i, s = state
    s = s.copy()
    s[i] = un.sin(s[i - 1]) + un.mean({g})
    return i + 1, s
{v} = un.while_loop(lambda state: state[0] < {a}.shape[0], step, (0, {a}), max_steps=4)[1]""",
    """\
def step(s, i):
    t = s.copy()
    t[i] += un.mean({g})
    return t, s[i] * t[0]
s, t = un.scan(step, {a}, un.asarray([1, 0, 1]), reverse=True)
{v} = s + un.mean(t, axis=0)""",
    # Nested: a scan, a loop whose length varies, and a branch.
    """\
def step(s, row):
    return un.scan(lambda s, x: (s * 0.5 + {f}, un.sum(s)), s, row[:3], reverse=True)
s, t = un.scan(step, {a}, {b}[:3])
{v} = s + un.mean(t)""",
    """\
def step(s, x):
    def inner(state):
        i, s = state
        return i + 1, s * 0.5 + {f}
    return un.while_loop(lambda state: state[0] <= un.sum(x > 0.3137) % 3, inner, (0, s), 3)[1], s
s, t = un.scan(step, {a}[0], {b}[:3])
{v} = s + t""",
    """\
def step(s, x):
    s = un.cond(un.sum(x) > 0.3137, lambda s: s * 0.5 + {f}, lambda s: s, s)
    return s, s
{v} = un.scan(step, {a}[0], {b}[:5])[1]""",
]

STEPS = [*[f"{{v}} = {expression}" for expression in EXPRESSIONS], *_UPDATES, *_BRANCHES, *_LOOPS]
