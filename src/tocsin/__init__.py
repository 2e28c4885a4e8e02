"""Tocsin learns threat detectors from a site's own records and raises few, explained cases."""
