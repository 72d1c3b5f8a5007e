"""Ops whose values SciPy computes, on every backend. Their derivatives are ours."""

from collections.abc import Callable, Sequence
from typing import Any

from unified._autodiff.define_op import define_op
from unified._autodiff.registry import Rule
from unified._batching.context import Call
from unified._extend.compositions import composition
from unified._interface.definitions import DEFINITIONS
from unified._primitives.custom import CustomOp
from unified._tensor.tensor import Tensor


def scipy_op(
    name: str,
    kernel: Callable[..., Any],
    gradient: Rule | None,
    infer: Callable[..., Any] | None = None,
    *,
    takes_batches: bool = False,
) -> Callable[..., Any]:
    """Define the op "scipy.<name>", as `define_op` does. `name` starts with its public module.

    Graph files hold the name and the attributes, and loading one imports that module. If the op
    `takes_batches`, all its inputs and outputs may have the same further axes in front.
    """
    run = define_op(f"scipy.{name}", {"numpy": kernel}, gradient, infer)
    if takes_batches:
        _let_take_batches(name)
    return run


def scipy_composition(name: str, body: Callable[..., Any], gradient: Rule) -> Callable[..., Any]:
    """Like `scipy_op`, for an elementwise function of ops that has a rule of its own."""
    run = composition(name=f"scipy.{name}", gradient=gradient)(body)
    _let_take_batches(name)
    return run


def _let_take_batches(name: str) -> None:
    op = DEFINITIONS[f"scipy.{name}"]
    assert isinstance(op, CustomOp)
    op._batching_rule = _on_the_whole_batch


def _on_the_whole_batch(call: Call) -> Sequence[Tensor]:
    return call.run(*map(call.batch.spread, call.inputs))
