"""What a model is: its records, its formulas and its transforms. Nothing here is compiled."""
