"""Graphs, tracing Python into them, and compiled functions."""
