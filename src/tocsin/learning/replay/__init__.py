"""Going on from a stored net without its training records. docs/updating.md has the method."""
