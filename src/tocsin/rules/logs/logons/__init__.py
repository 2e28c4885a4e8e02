"""Password guessing, and whether it worked."""
