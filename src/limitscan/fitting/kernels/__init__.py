"""The compiled minimiser."""
