"""A model in pyhf's JSON."""
