"""Training and scanning, end to end."""
