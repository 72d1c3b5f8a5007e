"""The ops that get faults, and what a mutator needs to know of each. The library's tables say."""

import inspect
from dataclasses import dataclass

import unified as un
from unified._autodiff.registry import not_differentiable
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import DType, all_dtypes, complex_dtype, kind, real_dtype
from unified._primitives import elementwise
from unified._primitives.custom import CustomOp

# The parameters of shape rules that choose elements rather than supply them.
_SELECTORS = {"condition", "index", "more", "labels", "rtol"}
_BOOL_RULES = (elementwise.comparison_rule, elementwise.predicate_rule)
_SAME_DTYPE_RULES = (elementwise.unary_rule, elementwise.binary_rule, elementwise.ternary_rule)
_OTHER_ELEMENTWISE = ("where", "astype", "real", "imag", "complex", "polygamma")

# Their public functions convert half precision to float32 before the op runs.
_WIDENED = ("sum", "prod", "cumulative_sum", "cumulative_prod")
# Only rules run them, so they meet no integer.
_ONLY_IN_RULES = (
    "conv_transpose", "conv_weight", "matmul_no_nan", "conv_no_nan", "conv_transpose_no_nan",
    "conv_weight_no_nan", "cross_entropy_backward", "max_pool_backward", "standardize_backward",
)  # fmt: skip


def _same(dtype):
    return dtype


# The dtype of each output from that of the operands, if it is not just the same.
_OUTPUTS = {
    **dict.fromkeys(
        ("argmax", "argmin", "argsort", "searchsorted", "top_indices", "random_bits"),
        (lambda dtype: un.int64,),
    ),
    **dict.fromkeys(
        ("real", "imag", "irfft", "eigvalsh", "svdvals", "root_of_squares"), (real_dtype,)
    ),
    **dict.fromkeys(("complex", "rfft"), (complex_dtype,)),
    "eig": (complex_dtype, complex_dtype),
    "eigh": (real_dtype, _same),
    "qr": (_same, _same),
    "slogdet": (_same, real_dtype),
    "svd": (_same, real_dtype, _same),
}


@dataclass(frozen=True)
class Op:
    """An op, and one of its outputs. `operands` are the positions of the data among its inputs."""

    name: str
    output: int
    outputs: int
    takes: frozenset[DType]
    gives: frozenset[DType]
    operands: tuple[int, ...]
    first_index: int | None
    flags: tuple[str, ...]  # its attributes that are bools
    is_elementwise: bool

    def takes_kind(self, kinds: str) -> bool:
        return any(kind(dtype) in kinds for dtype in self.takes)

    def gives_kind(self, kinds: str) -> bool:
        return any(kind(dtype) in kinds for dtype in self.gives)


def describe(name: str, output: int = 0) -> Op:
    definition = DEFINITIONS[name]
    rule, promotion = definition._rule, definition._promotion
    parameters = list(inspect.signature(rule).parameters.values())[1:]
    inputs = [p.name for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
    takes = frozenset(promotion[dtype] for dtype in all_dtypes() if kind(dtype) in promotion.kinds)
    if name in _WIDENED:
        takes -= {un.float16, un.bfloat16}
    if name in _ONLY_IN_RULES:
        takes = frozenset(dtype for dtype in takes if kind(dtype) in "fc")
    outputs = (lambda dtype: un.bool,) if rule in _BOOL_RULES else _OUTPUTS.get(name, (_same,))
    return Op(
        name,
        output,
        len(outputs),
        takes,
        gives=frozenset(map(outputs[output], takes)),
        operands=tuple(i for i, input_ in enumerate(inputs) if input_ not in _SELECTORS),
        first_index=inputs.index("index") if "index" in inputs else None,
        flags=tuple(attr for attr, type_ in definition.attrs.items() if type_ is bool),
        is_elementwise=rule in _BOOL_RULES + _SAME_DTYPE_RULES or name in _OTHER_ELEMENTWISE,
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
        and not isinstance(DEFINITIONS[name], CustomOp)
    )


def is_differentiable(name: str) -> bool:
    return un.gradient_registry.lookup(name) is not not_differentiable
