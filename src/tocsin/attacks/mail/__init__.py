"""Innocent words, added to a message's text."""
