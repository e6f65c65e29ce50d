"""From a config and its files to a `Model` for each point and combination."""
