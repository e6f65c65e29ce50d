"""From a graph's pdfs and functions to expressions, their integrals, and a channel's rows and samples."""
