"""Finds the servers that fit a need or a name."""
