"""The output folder: stored results and toys, and the files that are published in it."""
