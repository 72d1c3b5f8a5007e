"""The functions of `unified.linalg`, and the ops that their gradients are made of."""
