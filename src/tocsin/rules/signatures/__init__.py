"""The user's YARA rules and indicator lists, and a sensor's own alerts."""
