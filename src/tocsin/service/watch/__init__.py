"""Scanning logs and captures as they grow.

    listing, identity -> follower, drops -> steps -> journal -> stream -> telling

The follower turns what it finds on disk into steps. Each is journalled before it is applied, so
the last snapshot and the journal always give the state that the stored cases came from.
"""
