"""The one likelihood: its description, its arrays and its compiled kernels."""
