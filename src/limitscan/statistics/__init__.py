"""From fits to p-values, intervals and posteriors."""
