"""A model as flat arrays, and −ln L with its exact derivatives."""
