"""The ops of neural networks. Each keeps the dtype of a float input."""

from unified._ops.attention import attention
from unified._ops.convolution import conv
from unified._ops.cross_entropy import cross_entropy
from unified._ops.layers import dropout, gelu, layer_norm, one_hot, silu
from unified._ops.neural import (
    bias_add,
    log_softmax,
    logsumexp,
    relu,
    sigmoid,
    softmax,
    softplus,
)
from unified._ops.normalizing import batch_norm, rms_norm
from unified._ops.pooling import avg_pool, max_pool
from unified._ops.transposed_convolution import conv_transpose

__all__ = [
    "attention",
    "avg_pool",
    "batch_norm",
    "bias_add",
    "conv",
    "conv_transpose",
    "cross_entropy",
    "dropout",
    "gelu",
    "layer_norm",
    "log_softmax",
    "logsumexp",
    "max_pool",
    "one_hot",
    "relu",
    "rms_norm",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
]
