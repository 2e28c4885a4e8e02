"""Behaviours that can be named without a baseline."""
