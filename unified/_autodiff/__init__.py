"""Differentiation in reverse and forward mode. docs/architecture.md has an overview."""
