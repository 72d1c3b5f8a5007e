"""Optimisers: from gradients and a state to updates and the next state."""
