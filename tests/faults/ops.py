"""The ops that get faults, and what a mutator needs to know of each. The library's tables say."""

import inspect
from dataclasses import dataclass

import unified as un
from unified._autodiff.registry import not_differentiable
from unified._interface.definitions import DEFINITIONS
from unified._primitives import elementwise

# The parameters of shape rules that choose elements rather than supply them.
_SELECTORS = {"condition", "index", "more", "labels"}
_BOOL_RULES = (elementwise.comparison_rule, elementwise.predicate_rule)
_SAME_DTYPE_RULES = (elementwise.unary_rule, elementwise.binary_rule, elementwise.ternary_rule)


@dataclass(frozen=True)
class Op:
    """`takes` and `gives` hold NumPy's dtype kinds; `operands` are the positions of the data."""

    name: str
    takes: frozenset[str]
    gives: frozenset[str]
    operands: tuple[int, ...]
    first_index: int | None
    is_elementwise: bool


def describe(name: str) -> Op:
    definition = DEFINITIONS[name]
    rule = definition._rule
    parameters = list(inspect.signature(rule).parameters.values())[1:]
    inputs = [p.name for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
    gives = takes = frozenset(dtype.kind for dtype in definition._promotion.values())
    if rule in _BOOL_RULES:
        gives = frozenset("b")
    elif name in ("argmax", "argmin"):
        gives = frozenset("i")
    return Op(
        name,
        takes,
        gives,
        operands=tuple(i for i, input_ in enumerate(inputs) if input_ not in _SELECTORS),
        first_index=inputs.index("index") if "index" in inputs else None,
        is_elementwise=rule in _BOOL_RULES + _SAME_DTYPE_RULES or name in ("where", "astype"),
    )


def kernel_names() -> list[str]:
    """Return the primitives, and the compositions that the numpy backend has a kernel for."""
    return sorted({*un.primitives(), *un.get_backend("numpy").kernels})


def rule_names() -> list[str]:
    """Return the library's ops that have a rule. Other tests leave theirs in the registry."""
    rules = un.gradient_registry._table()
    return sorted(
        name
        for name, rule in rules.items()
        if rule.__module__.startswith("unified.")
        and name in DEFINITIONS
        and type(DEFINITIONS[name]).__name__ != "CustomOp"
    )


def is_differentiable(name: str) -> bool:
    return un.gradient_registry.lookup(name) is not not_differentiable
