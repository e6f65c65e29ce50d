"""A scan's points, and what has one value at each."""
