"""What a backend needs to run ops."""

from unified._interface.context import Context, TensorHandle
from unified._interface.stack import root_stack


def adopt(context: Context, handle: TensorHandle) -> TensorHandle:
    """Return a handle of `context` for a value that may be another backend's.

    The value is copied at most once, and tapes take the copy for the same value.
    """
    return root_stack(context).adopt(handle)
