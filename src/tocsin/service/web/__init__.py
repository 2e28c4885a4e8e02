"""The HTTP API and the triage pages."""
