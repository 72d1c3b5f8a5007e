"""Adding an optimiser's updates to the parameters."""

from typing import Any

from unified._optim.leaves import Leaves
from unified._tensor.dispatch import cast


def apply_updates(params: Any, updates: Any) -> Any:
    """Return a new tree of `params + updates`, in the dtypes of `params`; no variable changes."""
    old = Leaves("apply_updates", "params", params)
    changes = old.partners("updates", updates)
    old.check_holds(changes)
    pairs = zip(old.tensors, changes.tensors, strict=True)
    return old.rebuilt([cast(x + change, x.dtype) for x, change in pairs])
