"""Records to arrays, a module per kind."""
