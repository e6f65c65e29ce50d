"""From tables to exclusions, figures and documents. Nothing here fits."""
