"""Checks for backends, gradient rules and models."""
