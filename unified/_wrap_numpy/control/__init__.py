"""Python's loops and branches as `scan`, `while_loop` and `cond`, where values are traced."""
