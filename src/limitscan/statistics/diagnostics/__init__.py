"""Fit diagnostics: what the fits behind a limit do to the model, and whether it describes the data."""
