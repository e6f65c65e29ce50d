"""Confidence regions in one or more parameters, or in axes of a scan."""
