"""A graph's pdf with its constraints and data, as one `Model`."""
