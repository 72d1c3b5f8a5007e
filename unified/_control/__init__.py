"""Ops that run subgraphs: branches, loops and checkpoints."""
