"""How often a test excludes the true mu, in experiments that are drawn from a model."""

from typing import NamedTuple

import numpy as np

from limitscan.fitting.objective import Objective
from limitscan.fitting.profile import Profile
from limitscan.model.rows import event_rows
from limitscan.model.spec import Array, Integers
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.formulae import log_tails
from limitscan.statistics.calculators.profile_fits import DISCRETE_TOLERANCE, fit_profiles
from limitscan.statistics.test_statistics import Ordering, statistic_value
from limitscan.statistics.toys.sampling import Sampling

CHUNK = 250
_TIE = 1e-5  # equal outcomes have statistics this close


class Experiments:
    """Data and auxiliary measurements, drawn with the nuisance parameters that are fitted to the data at each mu."""

    def __init__(self, analysis: Analysis, ordering: Ordering, mu: float) -> None:
        self._analysis, self._ordering, self._mu = analysis, ordering, mu
        self._minimiser = analysis.toy_minimiser
        self._sampling = Sampling(self._minimiser.likelihood, auxiliary=True)

    def with_signal(self, rng: np.random.Generator) -> Array:
        """Return each experiment's statistic, and the p-value that the formulae give it from its own Asimov data."""
        guide, data = self._draw(rng, self._mu)
        likelihood, q = guide.likelihood, self._statistic(guide, data)
        null, x = self._fit(guide, data, 0.0)
        asimov = likelihood.asimov(np.where(np.isnan(null)[:, None], likelihood.nominal(), x))
        q_asimov = 2 * (self._fit(guide, asimov, self._mu, near=x)[0] - likelihood.nll(asimov, x)) + 0 * null
        log_p = self._ordering.log_p(*log_tails(self._ordering.statistic, q, np.maximum(q_asimov, 0)))
        return np.column_stack([q, np.exp(log_p) + 0 * q_asimov])

    def without_signal(self, rng: np.random.Generator) -> Array:
        return self._statistic(*self._draw(rng, 0.0))[:, None]

    def _draw(self, rng: np.random.Generator, mu: float) -> tuple[Profile, Array]:
        analysis, likelihood = self._analysis, self._analysis.likelihood
        x = analysis.data.at(mu).x if analysis.expected_from == "postfit" else likelihood.nominal(mu)
        means = np.delete(likelihood.asimov(x), event_rows(likelihood.model))
        return Profile(self._minimiser, means, x), self._sampling.draw(rng, means, CHUNK)

    def _statistic(self, guide: Profile, data: Array) -> Array:
        name = self._ordering.statistic
        fits = fit_profiles(guide, data, name, np.array([self._mu]), DISCRETE_TOLERANCE)
        return statistic_value(name, self._mu, nll=fits.values[:, 0], reference=0.0, best=fits.best)

    def _fit(self, guide: Profile, data: Array, mu: float, near: Array | None = None) -> tuple[Array, Array]:
        """Return the minima at a fixed mu, and where they lie."""
        average, bounds = Objective(self._minimiser, guide.data), guide.between(mu, mu)
        led = average.minimise(guide.at(mu).x, bounds).x
        x = np.tile(led, (len(data), 1)) + (0 if near is None else np.nan_to_num(near - guide.at(0.0).x))
        return average.minimise_toys(data, x, bounds, DISCRETE_TOLERANCE)[0], x


class Excluded(NamedTuple):
    by_formulae: int
    by_toys: int


def times_excluded(signal: Array, background: Array | None, alpha: float) -> Excluded:
    """Count the experiments with signal whose p-value is at most `alpha`.

    By toys, that is the share of those experiments with a statistic at least as large. For CLs it is divided by the
    same share of the experiments with `background` alone, of which the experiment itself counts as one.
    """

    def at_least(others: Array) -> Integers:
        return len(others) - np.sort(others[:, 0]).searchsorted(signal[:, 0] - _TIE)

    p_value = at_least(signal) / len(signal)
    if background is not None:
        p_value /= (at_least(background) + 1) / (len(background) + 1)
    return Excluded(int((signal[:, 1] <= alpha).sum()), int((p_value <= alpha).sum()))
