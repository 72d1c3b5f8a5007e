"""The middle stage: nests of loops over buffers, and the passes that improve them."""
