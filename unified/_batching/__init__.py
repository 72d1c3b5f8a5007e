"""`vmap`: the wrapper that adds a batch axis to every op, and the rule for each."""
