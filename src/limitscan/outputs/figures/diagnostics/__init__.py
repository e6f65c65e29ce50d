"""The figures of the fit diagnostics."""
