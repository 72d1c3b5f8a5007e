"""The ops of neural networks. Each keeps the dtype of a float input."""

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

__all__ = [
    "bias_add",
    "cross_entropy",
    "log_softmax",
    "logsumexp",
    "relu",
    "sigmoid",
    "softmax",
    "softplus",
]
