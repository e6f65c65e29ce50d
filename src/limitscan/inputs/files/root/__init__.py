"""ROOT files: their keys, and the histograms in them."""
