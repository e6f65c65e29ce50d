"""One reader per source, each to a `Model`."""
