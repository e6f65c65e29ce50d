"""Yellin's limits, which need no model of the background."""
