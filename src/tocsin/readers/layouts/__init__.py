"""What the columns of a table mean: a module for each known layout, and one for the rest."""
