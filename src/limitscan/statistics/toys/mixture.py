"""Toys drawn at a few *generation points*, and reweighted as one mixture (Berns, arXiv:2303.11290).

A toy x has the weight P(x | mu) / sum_k N_k P(x | mu_k) under any mu. Toys without signal then sample the far tail
under a signal, and every mu between the test points has an estimate.
"""

from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from limitscan.errors import FitError
from limitscan.fitting.profile import Profile
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.ensemble import Design, Outcomes
from limitscan.statistics.calculators.profile_fits import (
    DISCRETE_TOLERANCE,
    fit_profiles,
    fit_toys,
    nudged,
    with_slopes,
)
from limitscan.statistics.toys.importance_sampling import other_excesses
from limitscan.statistics.toys.sampling import Sampling, constrained, draw_parameters, draw_pulled

PER_POINT = 64  # toys in a chunk, for each entry of the generation points
_TOLERANCE = 1e-4
_NO_BACKGROUND = 40.0  # the weight of an event where only the signal expects any


def nominal_statistic(likelihood: Likelihood, data: Array) -> Array:
    """Return sum n ln(1 + s/b) at nominal parameters, for a signal near the limit: data sets that tie have the same."""
    background, tested = likelihood.expected(np.array([likelihood.nominal(), likelihood.nominal(2 * likelihood.unit)]))
    sigma = likelihood.rows.sigma
    with np.errstate(all="ignore"):
        weights = np.where(sigma > 0, (tested - background) / sigma**2, np.log(tested / background))
    return data[:, : likelihood.n_rows] @ np.nan_to_num(weights).clip(-_NO_BACKGROUND, _NO_BACKGROUND)


class Mixture:
    """Makes the chunks of one design."""

    def __init__(self, analysis: Analysis, design: Design, *, is_hybrid: bool) -> None:
        # Fits of its own, so that no warm start from what the caller fitted before can change a digit.
        self._analysis = Analysis(analysis.likelihood.model, analysis.expected_from)
        self._likelihood = self._analysis.toy_minimiser.likelihood
        self._design, self._points, self._is_hybrid = design, np.array(design.test_points), is_hybrid
        self._sampling = Sampling(self._likelihood, auxiliary=not is_hybrid)
        self._generated, repeats = np.unique(design.generation_points, return_counts=True)
        self._counts = PER_POINT * repeats
        self._others: list[Array] = []  # further means to draw about
        if design.for_excess and not is_hybrid:
            self._others = other_excesses(self._likelihood, self._hypotheses[0.0], self._hypotheses[self._points[0]])
        self.size = int(self._counts.sum()) + PER_POINT * len(self._others)

    def chunk(self, rng: np.random.Generator) -> Array:
        """Return one chunk's `Outcomes`, side by side."""
        drawn, log_share = None, np.zeros(self.size)
        if self._is_hybrid and self._design.for_excess:
            # A large q0 is likeliest with the parameters near their fit without signal.
            drawn, log_share = draw_pulled(self._likelihood, rng, self.size, self._hypotheses[0.0])
        elif self._is_hybrid:
            drawn = draw_parameters(self._likelihood, rng, self.size)
        means = {mu: self._means(mu, drawn) for mu in self._hypotheses}
        toys = [
            self._sampling.draw(rng, means[mu] if drawn is None else means[mu][end - count : end], count)
            for mu, end, count in zip(self._generated, np.cumsum(self._counts), self._counts, strict=True)
        ]
        toys += [self._sampling.draw(rng, mean, PER_POINT) for mean in self._others]
        data = np.vstack(toys)
        log_p = {mu: self._sampling.log_probability(data, mean) for mu, mean in means.items()}
        sources = [log_p[mu] for mu in self._generated]
        sources += [self._sampling.log_probability(data, mean) for mean in self._others]
        mixture = logsumexp(sources, axis=0, b=[[len(part)] for part in toys]) - log_share
        weights = np.array([log_p[mu] - mixture for mu in (*self._points, *nudged(self._points))]).T
        fits = np.vstack(list(map(self._fitted, [*self._generated, *[self._points[0]] * len(self._others)], toys)))
        # No hypothesis makes data likelier than their own values do. The cap keeps interpolation below that.
        return np.column_stack([fits, log_p[0.0] - mixture, -mixture, with_slopes(self._points, weights)])

    def plain_chunk(self, mu: float, size: int, rng: np.random.Generator) -> Array:
        """Return the fits of toys under one hypothesis, without weights."""
        return self._fitted(mu, self._sampling.toys(rng, self._hypotheses[mu], size))

    def observed(self) -> Outcomes:
        """Return the data's own fits, interpolated as the toys' are so that equal outcomes tie."""
        profile, ordering = self._analysis.data, self._design.ordering
        fits = fit_profiles(
            profile, profile.data[None], ordering.statistic, self._points, DISCRETE_TOLERANCE, ordering.bound
        )
        if not np.isfinite(np.column_stack(fits)).all():
            raise FitError("a fit to the data did not converge")
        tie = nominal_statistic(profile.likelihood, profile.data[None])
        return Outcomes(tie, *fits, np.zeros(1), np.zeros(1), np.zeros_like(fits.values))

    def _fitted(self, mu: float, data: Array) -> Array:
        ordering = self._design.ordering
        fits = fit_toys(self._guides[mu], data, ordering.statistic, self._points, _TOLERANCE, ordering.bound)
        return np.column_stack([nominal_statistic(self._likelihood, data), *fits])

    @cached_property
    def _hypotheses(self) -> dict[float, Array]:
        """The parameters under each mu that weights are needed at."""
        design = self._design
        profile = self._analysis.data if design.on_data else self._analysis.expected
        every = sorted({0.0, *design.test_points, *design.generation_points}, key=abs)
        hypotheses = {mu: profile.checked(max(mu, 0.0)).x for mu in every}
        for mu, above in zip(design.test_points, nudged(self._points).tolist(), strict=True):
            hypotheses[above] = hypotheses[mu] + (above - mu) * profile.at(mu).tangent
        return hypotheses

    @cached_property
    def _guides(self) -> dict[float, Profile]:
        """For each generation point, the profile of its average data, with every fit that chunks will ask of it."""
        guides, rows = {}, self._likelihood.n_rows
        for truth in self._generated.tolist():
            data = self._means(truth, self._likelihood.nominal() if self._is_hybrid else None)
            if self._is_hybrid:
                data[rows:] = self._likelihood.observed[rows:]
            guide = guides[truth] = Profile(self._analysis.toy_minimiser, data, self._hypotheses[truth])
            for mu in (max(truth, 0.0), *sorted({0.0, *self._design.test_points}, key=lambda mu: abs(mu - truth))):
                guide.at(mu)
            guide.at(guide.best.mu)
        return guides

    def _means(self, mu: float, drawn: Array | None) -> Array:
        """Return the means of the data under mu, with any `drawn` values for the constrained parameters."""
        likelihood, x, first = self._likelihood, self._hypotheses[mu], self._design.test_points[0]
        means = likelihood.asimov(x if drawn is None else np.where(constrained(likelihood), drawn, x))
        if mu >= 0:
            return means
        # See `importance_sampling`. Every toy is tilted alike, whatever signal efficiency was drawn for it.
        typical = None if drawn is None else likelihood.nominal()
        return self._sampling.tilted(means, self._means(0.0, typical), self._means(first, typical), -mu / first)
