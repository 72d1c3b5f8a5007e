"""Convolutions and linear filters."""
