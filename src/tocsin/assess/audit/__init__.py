"""Attacks on the user's own model: how much detection survives, and what to do about it."""
