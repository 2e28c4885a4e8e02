"""Logs of events, a module per format."""
