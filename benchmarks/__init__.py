"""Benchmarks: each times this library and a peer in turns, and reports the ratio."""
