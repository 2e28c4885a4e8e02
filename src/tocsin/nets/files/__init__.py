"""The nets that score files."""
