"""P-values at a given signal strength: from closed forms, sums over outcomes, asymptotic formulae or toys."""
