"""Measures stored models: evaluations and audits."""
