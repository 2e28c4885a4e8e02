"""Whether a model should be deployed."""
