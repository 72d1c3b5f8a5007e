"""Faults made mechanically for every kernel and rule, to measure what the suite catches.

`python -m tests.faults` tries them all. They are mutators crossed with ops, and know nothing of the
inputs that the suite uses.
"""
