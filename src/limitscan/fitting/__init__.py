"""The lowest minimum of a likelihood, its covariance, and its profile in the parameter of interest."""
