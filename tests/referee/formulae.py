"""The asymptotic formulae of Cowan, Cranmer, Gross and Vitells (arXiv:1007.1727), on brute-force profiles."""

import numpy as np
from scipy.special import log_ndtr, ndtr

from referee.fits import Profile

BANDS = np.arange(-2.0, 3.0)


def unit_of_mu(search):
    """Roughly the smallest μ that the data could tell from 0."""
    mu = np.geomspace(1e-9, 1e9, 181)
    without = search.expectation(search.nominal(0))
    distance = search.nll(search.expectation(search.nominal(mu)), without) - search.nll(without, without)
    return mu[np.argmax(distance > 0.5)]


class Formulae:
    """Each p-value function takes an array of μ and returns six rows: for the data, and for the five bands."""

    def __init__(self, search, statistic="lhc"):
        self.search, self.statistic = search, "tevatron" if search.turns else statistic
        self.data = Profile(search, search.data)
        self.asimov = Profile(search, search.expectation(self.data.point(0.0)))
        self.grid = self._grid()
        self.asimov_null = self.asimov(0.0) if search.penalties else 0.0
        self.mu_hat, self.least = self.data.minimum()

    def _grid(self):
        """From μ = 0 until both profiles are far above their minima, or until it is clear that they never will be."""
        unit, turns = unit_of_mu(self.search), self.search.turns
        grid = np.r_[0, unit * np.geomspace(1e-6 if turns else 1e-3, 0.1, 5), unit * np.geomspace(0.2, 20, 13)]
        if turns:
            grid = np.union1d(grid, turns * np.r_[np.linspace(0, 1.3, 66) ** 2, 1 + np.linspace(-0.02, 0.02, 9)])
        while grid[-1] < 1e7 * unit and (
            self.asimov(grid)[-1] < 40 or self.data(grid)[-1] < self.data(grid).min() + 30
        ):
            grid = np.r_[grid, grid[-1] * 1.5 ** np.arange(1, 9)]
        self.data(grid)
        return grid

    def _distance(self, mu):
        """μ / σ, from the Asimov data (equation 31)."""
        return np.sqrt(np.clip(self.asimov(mu) - self.asimov_null, 1e-12, 1e12))

    def _tails(self, mu):
        """ln CLs+b and ln CLb (equations 65 to 67, and 73 to 76 for the Tevatron's statistic)."""
        a = self._distance(mu)
        if self.statistic == "tevatron":
            z = (self.data(mu) - self.data(0.0) + a * a) / (2 * a)
        else:
            q = np.where(mu > self.mu_hat, np.maximum(self.data(mu) - self.least, 0), 0)
            z = np.where(q <= a * a, np.sqrt(q), (q + a * a) / (2 * a))
        z = np.vstack([np.minimum(np.where(a < 1e-4, np.minimum(z, 10), z), 1e6), a - BANDS[:, None]])
        return log_ndtr(-z), log_ndtr(a - z)

    def cls(self, mu):
        with_signal, without = self._tails(mu)
        return np.exp(with_signal - without)

    def clsb(self, mu):
        sigma = self.grid[np.argmax(self._distance(self.grid) > 1)]
        least = max(self.grid[1], 1e-3 * sigma)  # closer to 0, q is rounding noise
        return np.exp(self._tails(np.maximum(mu, least))[0])

    def unified(self, mu):
        """The p-value of Feldman and Cousins' ordering (equations 40 to 44)."""
        a, x = self._distance(mu), BANDS[:, None]
        t = np.vstack([np.clip(self.data(mu) - self.least, 0, 1e12), (a - x) ** 2 - np.minimum(x, 0) ** 2])
        t[1:, a < 1e-4] = 0  # where the profile is flat, it is so for all data
        return ndtr(-np.sqrt(t)) + ndtr(-np.where(t <= a * a, np.sqrt(t), (t + a * a) / (2 * a)))

    def wilks(self, mu):
        """The same for the data alone, far from any boundary."""
        return 2 * ndtr(-np.sqrt(np.maximum(self.data(mu) - self.least, 0)))[None]

    def ends(self, p_values, alpha, rows=6):
        """Return, for each row, the lowest and the highest accepted μ. Both are 0 if none is accepted."""
        mu = np.union1d(self.grid, self.mu_hat)
        for last in (False, False, False, True):
            p = p_values(mu)[:rows]
            brackets = [_outer_crossings(accepted) for accepted in p >= alpha]
            inner = {i for pair in brackets for i in pair if 0 <= i < len(mu) - 1}
            if not last:
                mu = np.unique(np.concatenate([mu, *(np.linspace(mu[i], mu[i + 1], 5) for i in inner)]))

        def crossing(row, i):
            if i < 0 or i == len(mu) - 1:
                return 0.0 if i < 0 else np.inf
            return mu[i] + (mu[i + 1] - mu[i]) * (row[i] - alpha) / (row[i] - row[i + 1])

        return np.array([[crossing(row, i) for i in pair] for row, pair in zip(p, brackets, strict=True)])

    def significance(self):
        return np.sqrt(max(self.data(0.0) - self.least, 0))

    def expected_significance(self):
        profile = Profile(self.search, self.search.expectation(self.data.point(1.0)))
        profile(np.r_[self.grid, 1.0] if self.search.penalties else 0.0)
        return np.sqrt(max(profile(0.0) - (profile.minimum()[1] if self.search.penalties else 0.0), 0))


def _outer_crossings(accepted):
    where = np.flatnonzero(accepted)
    return (where[0] - 1, where[-1]) if len(where) else (-1, -1)


def two_hypotheses(baseline, alternative):
    """q = -2 ln L(alternative) / L(baseline), taken as Gaussian about each Asimov value q_A, with variance 4 |q_A|."""

    def q(data):
        return Profile(alternative, data)(1.0) - Profile(baseline, data)(1.0)

    observed = q(baseline.data)
    first, second = (q(s.expectation(Profile(s, s.data).point(1.0))) for s in (baseline, alternative))
    return {
        "q_observed": observed,
        "significance_baseline": max(first - observed, 0) / (2 * np.sqrt(first)),
        "significance_alternative": max(observed - second, 0) / (2 * np.sqrt(-second)),
        "expected_significance": (first - second) / (2 * np.sqrt(-second)),
    }
