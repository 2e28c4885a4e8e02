"""A synthetic office and planted incidents, for the demo and for tests. No record is real."""
