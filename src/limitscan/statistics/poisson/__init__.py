"""One Poisson count with a known background, where sums over outcomes have closed forms."""
