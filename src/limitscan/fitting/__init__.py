"""The minimiser, and the likelihood profiled in the signal strength."""
