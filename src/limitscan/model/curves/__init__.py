"""Functions of a spectrum's variable, their estimates from counts, and their programs."""
