"""P-values at a given signal strength: exact, asymptotic or from toys."""
