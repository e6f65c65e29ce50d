"""A prior on mu that is written as a formula."""

from math import ceil, inf, log

import numpy as np

from limitscan.errors import InputError, located
from limitscan.model.formula import evaluate, parse
from limitscan.model.spec import MU, Array

_RANGE = 1e30  # times the sensitivity, and as far below it
_STEP = 0.004  # of the grid, in ln(mu)
_OUTERMOST = 1e-4  # of the integral, in the grid's last decade: with more, it does not converge


def densities(formula: str, mu: Array) -> Array:
    """Return a prior's values, or raise `InputError` if it cannot be read or is negative."""
    with located("prior"):
        values = np.broadcast_to(evaluate(parse(formula, {"mu": MU}), {MU: mu}), mu.shape)
    if (values < 0).any():
        raise InputError(f"prior: {formula} is negative at mu = {mu[values < 0][0]:.3g}. Set mu_max, or change it.")
    return np.asarray(values, float)


class Prior:
    """A prior up to a `bound`, on a grid that is even in ln(mu) and so resolves a pole at 0, such as 1 / sqrt(mu)."""

    def __init__(self, formula: str, scale: float, bound: float = inf) -> None:
        low, high = min(scale, bound) / _RANGE, min(scale * _RANGE, bound)
        self.formula, self.mu = formula, np.geomspace(low, high, ceil(log(high / low) / _STEP))
        density = np.nan_to_num(densities(formula, self.mu), posinf=1e200).clip(max=1e200)
        self._steps = np.diff(self.mu) * (density[1:] + density[:-1]) / 2
        if not self._steps.any():
            raise InputError(f"prior: {formula} is 0 or undefined at every mu. Check it, and mu_max.")
        if self.mass(0.0, 10 * low) > _OUTERMOST * self.mass(0.0, low * _RANGE):
            raise InputError(f"prior: {formula} has no finite integral near mu = 0. Cut it off: (mu > 0.01) / mu.")
        total = self.mass(0.0, inf)
        self.total = total if bound < inf or self.mass(high / 10, inf) < _OUTERMOST * total else inf

    def mass(self, low: float, high: float) -> float:
        """Return the integral between two values, to a step of the grid."""
        first, last = self.mu.searchsorted([low, high]).tolist()
        return float(self._steps[max(first - 1, 0) : last].sum())
