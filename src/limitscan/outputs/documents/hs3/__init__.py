"""A model in HS3, as ROOT 6.38 reads it."""
