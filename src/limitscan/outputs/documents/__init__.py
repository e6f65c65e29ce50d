"""A run as text: the summary, the report, HEPData, LaTeX, and a model as a workspace."""
