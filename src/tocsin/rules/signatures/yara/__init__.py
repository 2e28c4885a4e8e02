"""YARA rules, run by yara-x."""
