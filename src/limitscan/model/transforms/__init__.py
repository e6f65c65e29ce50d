"""One model, or several, turned into another."""
