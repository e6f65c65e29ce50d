"""Posteriors, integrated over the nuisance parameters, and their credible intervals."""
