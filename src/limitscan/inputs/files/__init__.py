"""Users' files as text, tables and histograms."""
