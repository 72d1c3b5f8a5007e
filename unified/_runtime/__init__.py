"""Blocks that change where and how ops run, or watch them."""
