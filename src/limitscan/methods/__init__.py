"""One module for each method, with `compute(model, settings, bank)` and its Python function."""
