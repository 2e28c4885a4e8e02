"""Learning to classify files."""
