"""Bytes appended to a file, as its features would show them."""
