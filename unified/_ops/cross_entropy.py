"""The loss of a classifier, with ignored rows and smoothed labels."""

from unified._interface.dtypes import int64
from unified._interface.shapes import as_int
from unified._ops.arithmetic import multiply_no_nan
from unified._ops.checks import in_range
from unified._ops.comparison import where
from unified._ops.layer_arguments import as_setting
from unified._ops.neural import CROSS_ENTROPY, cross_entropy_rule, is_label, log_softmax
from unified._ops.reductions import mean, sum
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, promote, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def cross_entropy(
    logits: TensorLike,
    labels: TensorLike,
    *,
    ignore_index: int | None = None,
    label_smoothing: TensorLike = 0.0,
) -> Tensor:
    """Return one loss per row, `-log_softmax(logits)` at its integer label, which must exist.

    A row whose label is `ignore_index` has the loss 0 and no gradient, whatever its logits.
    `label_smoothing` is the share of each label that is spread evenly over all classes.
    """
    (logits,), labels = promote(CROSS_ENTROPY, logits), as_tensor("cross_entropy", labels)
    cross_entropy_rule(CROSS_ENTROPY, logits, labels)
    if ignore_index is None:
        return _losses(logits, labels, label_smoothing)
    is_ignored = labels == as_int("cross_entropy", "ignore_index", ignore_index)
    return where(is_ignored, 0, _losses(logits, where(is_ignored, 0, labels), label_smoothing))


def _losses(logits: Tensor, labels: Tensor, smoothing: TensorLike) -> Tensor:
    classes = logits.shape[-1]
    labels = cast(in_range(labels, 0, classes, "cross_entropy", "label"), int64)
    if type(smoothing) in (int, float) and smoothing == 0:  # one op, which has quick kernels
        return apply(CROSS_ENTROPY, logits, labels)
    surprises = -log_softmax(widened(logits))
    share = as_setting("cross_entropy", "label_smoothing", smoothing, 1, surprises.dtype)
    at_label = sum(where(is_label(labels, classes), surprises, 0), -1)
    # A share of 0 takes nothing of the infinite loss of a logit of -inf.
    mixed = multiply_no_nan(1 - share, at_label) + multiply_no_nan(share, mean(surprises, -1))
    return cast(mixed, logits.dtype)
