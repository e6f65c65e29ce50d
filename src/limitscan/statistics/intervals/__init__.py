"""From p-values to the strengths that a test accepts."""
