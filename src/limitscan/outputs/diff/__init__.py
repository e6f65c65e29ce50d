"""`limitscan diff`: two runs side by side."""
