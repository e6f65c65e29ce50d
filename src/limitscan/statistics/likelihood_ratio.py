"""The distributions of q = -2 ln [L(1) / L(0)] under its two hypotheses: Gaussian, or counted."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr

from limitscan.model.spec import Array
from limitscan.results import Columns
from limitscan.statistics.calculators.ensemble import GROUPS, TIE, Ensemble, half_samples
from limitscan.statistics.intervals import tables

_BINS = 40


class Gaussians(NamedTuple):
    """With many events q is Gaussian about its Asimov value, with four times that as its variance.

    Both classes give tails from the data on or, with `median_of`, from the median under that hypothesis.
    """

    means: tuple[float, float]
    observed: float | None

    def _pulls(self, hypothesis: int, q: Array) -> Array:
        return (q - self.means[hypothesis]) / (2 * sqrt(max(abs(self.means[hypothesis]), TIE**2)))

    def log_tail(self, hypothesis: int, side: int, median_of: int | None) -> Array:
        """Return the log probability of as large (`side` = 1) or as small (-1) a q, and its values in half samples."""
        q = self.observed if median_of is None else self.means[median_of]
        return log_ndtr(-side * self._pulls(hypothesis, np.full(2, q)))

    def table(self) -> Columns:
        span = [mean + side * 7 * sqrt(abs(mean) + TIE) for mean in self.means for side in (-1, 1)] + [
            self.observed or 0
        ]
        edges = np.linspace(min(span), max(span), _BINS + 1)
        shares = (np.diff(ndtr(self._pulls(hypothesis, edges))) for hypothesis in (0, 1))
        columns = zip(("q_low", "q_high", "baseline", "alternative"), (edges[:-1], edges[1:], *shares), strict=True)
        return {name: cells.tolist() for name, cells in columns}


class Counted(NamedTuple):
    ensemble: Ensemble

    def log_tail(self, hypothesis: int, side: int, median_of: int | None) -> Array:
        ensemble, at = self.ensemble, self.ensemble.points
        q, weights, outcome = (
            ensemble.statistics(at)[0],
            (ensemble.background, ensemble.weights(at)[0]),
            ensemble.observed,
        )
        if median_of is not None:
            outcome = ensemble.outcomes.one(ensemble.typical(at.item(), weights[median_of], [0.5])[0])
        assert outcome
        beyond = weights[hypothesis] * ensemble.beyond(side * q, side * ensemble.statistics(at, outcome)[0], outcome)
        halves = np.ones((2, GROUPS)) if ensemble.is_exact else half_samples()
        tail, total = (halves @ some.reshape(-1, GROUPS).sum(axis=0) for some in (beyond, weights[hypothesis]))
        return np.log(np.maximum(tail / total, max(tail[0] / 1000, 1e-300)))

    def table(self) -> Columns:
        bins = tables.distributions(self.ensemble, 1.0)
        names = {"q_low": "q_low", "q_high": "q_high", "baseline": "background", "alternative": "signal"}
        return {name: bins[source] for name, source in names.items()}
