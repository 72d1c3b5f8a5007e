"""`matmul_precision`: how much matrix products may round their inputs."""

from unified._interface.annotations import MATMUL_PRECISION, PRECISIONS
from unified._interface.shapes import as_option
from unified._runtime.blocks import Block


class matmul_precision(Block):
    """Let the float32 products and convolutions of a `with` block round their inputs, for speed.

    "highest" is the default; the others are "tensorfloat32" and "bfloat16". It is a permission,
    which GPUs and TPUs take up and CPUs do not.
    """

    __module__ = "unified"

    def __init__(self, precision: str) -> None:
        as_option("matmul_precision", "the precision", precision, PRECISIONS)
        self._annotations = ((MATMUL_PRECISION, precision),)
