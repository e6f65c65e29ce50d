"""One reader for each kind of channel, each to a `Model`."""
