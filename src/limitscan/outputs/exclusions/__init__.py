"""Excluded ranges and contours."""
