"""Bytes to records, a module per format."""
