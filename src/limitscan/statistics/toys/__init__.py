"""Pseudo-experiments: how they are drawn, seeded, fitted and stored."""
