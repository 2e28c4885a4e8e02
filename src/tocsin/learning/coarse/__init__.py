"""Learning to score single records from labels on bags of them. docs/windows.md has the method."""
