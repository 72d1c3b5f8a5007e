"""The ops of neural networks. Each keeps the dtype of a float input."""

from unified._ops.convolution import conv
from unified._ops.layers import dropout, gelu, layer_norm, one_hot
from unified._ops.neural import (
    bias_add,
    cross_entropy,
    log_softmax,
    logsumexp,
    relu,
    sigmoid,
    softmax,
    softplus,
)
from unified._ops.pooling import avg_pool, max_pool

__all__ = [
    "avg_pool",
    "bias_add",
    "conv",
    "cross_entropy",
    "dropout",
    "gelu",
    "layer_norm",
    "log_softmax",
    "logsumexp",
    "max_pool",
    "one_hot",
    "relu",
    "sigmoid",
    "softmax",
    "softplus",
]
