"""Scores and rule hits to explained, ranked cases."""
