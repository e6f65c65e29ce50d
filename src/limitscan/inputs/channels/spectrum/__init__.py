"""Channels with a variable: peaks, functions and unbinned events."""
