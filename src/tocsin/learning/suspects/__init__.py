"""Finds training rows that look poisoned or mislabelled. docs/poisoning.md has the method."""
