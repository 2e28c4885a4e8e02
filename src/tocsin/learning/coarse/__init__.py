"""Learning to score single records from labels on their bags. See docs/windows-method.md."""
