"""`check_function`: the suite's inputs and properties for a function that has no record.

A record says where its op is smooth, and how much it rounds. Here both are measured. `plan` makes
the calls from a `signature` and a `domain`. `values` and `gradients` judge one call of a `subject`,
the latter by `slopes`, and `run` takes them through the plan. A call that fails goes through
`shrinking`, and is printed as a `script`.
"""

from .check import check_function

__all__ = ["check_function"]
