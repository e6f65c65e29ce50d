"""A run's result in words."""
