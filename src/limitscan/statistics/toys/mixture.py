"""Toys drawn at a few *generation points*, and reweighted as one mixture (Berns, arXiv:2303.11290).

A toy x has the weight P(x | mu) / sum_k N_k P(x | mu_k) under any mu. Toys without signal then sample the far tail
under a signal, and every mu between the test points has an estimate.

Drawing costs far less than fitting. So several times the toys are drawn, and ranked by a likelihood ratio that takes no
fit. One of each few neighbours is kept: double sampling for stratification (Neyman, J. Am. Stat. Assoc. 33, 101). Each
group of toys is ranked apart, so the groups stay independent and their spread is still the error.
"""

import numpy as np
from scipy.special import logsumexp

from limitscan.errors import FitError
from limitscan.fitting.profile import Profile
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.ensemble import GROUPS, Design, Outcomes
from limitscan.statistics.calculators.profile_fits import DISCRETE_TOLERANCE, fit_profiles, fit_toys, needed_points
from limitscan.statistics.toys.hypotheses import Hypotheses
from limitscan.statistics.toys.importance_sampling import other_excesses
from limitscan.statistics.toys.sampling import draw_parameters, draw_pulled

_PER_POINT = 2  # toys in a chunk, for each group and each entry of the generation points
_MOST_CANDIDATES, _NUMBERS = 16, 3200  # that are drawn for each toy: with many bins, drawing is no longer cheap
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
    """Makes the chunks of one design. Its own `design` has the test points and weight points that those need."""

    def __init__(self, analysis: Analysis, design: Design, *, is_hybrid: bool) -> None:
        # Fits of its own, so that no warm start from what the caller fitted before can change a digit.
        self._analysis = Analysis(analysis.likelihood.model, analysis.expected_from)
        self._likelihood = likelihood = self._analysis.toy_minimiser.likelihood
        self._hypotheses = hypotheses = Hypotheses(self._analysis, design, is_hybrid=is_hybrid)
        self._sampling, self._is_hybrid, points = hypotheses.sampling, is_hybrid, design.test_points
        self._generated, repeats = np.unique(design.generation_points, return_counts=True)
        self._guides = {mu: self._guide(mu, points) for mu in self._generated.tolist()}
        self._others = [] if is_hybrid else self._other_means(design)
        self._counts = _PER_POINT * np.append(repeats, np.ones(len(self._others), int))
        self._candidates = min(max(_NUMBERS // len(likelihood.observed), 2), _MOST_CANDIDATES)
        self._ranked_by = hypotheses.means(points[len(points) // 2])[None], hypotheses.means(0.0)
        if not likelihood.lowers_yields and len(points) > 2:
            points = needed_points([*self._guides.values(), *[self._analysis.data] * design.on_data], points)
        self.design = design._replace(test_points=points, weight_points=hypotheses.weight_points)
        self._points, self.size = np.array(points), GROUPS * int(self._counts.sum())
        self.observed = self._observed() if design.on_data else None

    def chunk(self, rng: np.random.Generator) -> Array:
        """Return one chunk's `Outcomes`, side by side."""
        hypotheses, fixed = self._hypotheses, np.repeat(self._means(), self._candidates * self._counts, axis=0)
        groups = zip(*(self._group(rng, fixed) for _ in range(GROUPS)), strict=True)
        data, parameters, log_share = (np.stack(part, axis=1).reshape(self.size, *part[0].shape[1:]) for part in groups)
        drawn = parameters if self._is_hybrid else None
        sources = np.array([self._sampling.log_probability(data, means) for means in self._means(drawn)])
        mixture = logsumexp(sources, axis=0, b=GROUPS * self._counts[:, None]) - log_share
        background = self._sampling.log_probability(data, hypotheses.means(0.0, drawn))
        weights = hypotheses.log_probabilities(data, np.array(hypotheses.weight_points), drawn)
        weights[:, : len(hypotheses.weight_points)] -= mixture[:, None]
        # No hypothesis makes data likelier than their own values do. The cap keeps interpolation below that.
        return np.column_stack([self._all_fitted(data), background - mixture, -mixture, weights])

    def plain_chunk(self, mu: float, size: int, rng: np.random.Generator) -> Array:
        """Return the fits of toys under one hypothesis, without weights."""
        return self._fitted(mu, self._sampling.toys(rng, self._hypotheses.parameters[mu], size))

    def _observed(self) -> Outcomes:
        """Return the data's own fits, interpolated as the toys' are so that equal outcomes tie."""
        profile, ordering = self._analysis.data, self.design.ordering
        fits = fit_profiles(
            profile, profile.data[None], ordering.statistic, self._points, DISCRETE_TOLERANCE, ordering.bound
        )
        if not np.isfinite(np.column_stack(fits)).all():
            raise FitError("a fit to the data did not converge")
        tie = nominal_statistic(profile.likelihood, profile.data[None])
        return Outcomes(tie, *fits, np.zeros(1), np.zeros(1), np.zeros_like(fits.values))

    def _other_means(self, design: Design) -> list[Array]:
        """Return further means to draw about, whose toys reach a tail in another way than the generation points'."""
        hypotheses, first = self._hypotheses, design.test_points[0]
        if design.for_excess:
            return other_excesses(self._likelihood, hypotheses.parameters[0.0], hypotheses.parameters[first])
        tilts, guide = -self._generated[self._generated < 0] / first, self._guides.get(first)
        if not guide or len(tilts) < 2:  # the lower bands have one, and data with a deficit have more
            return []
        # The deficits again, with the signal's own systematics left alone: to tilt those far can lead the wrong way.
        null = self._likelihood.asimov(guide.at(0.0).x)
        return [self._sampling.tilted(hypotheses.means(0.0), null, guide.data, tilt) for tilt in tilts]

    def _means(self, drawn: Array | None = None) -> list[Array]:
        """Return the means of the mixture's parts."""
        return [*(self._hypotheses.means(mu, drawn) for mu in self._generated), *self._others]

    def _group(self, rng: np.random.Generator, means: Array) -> tuple[Array, Array, Array]:
        """Return one group's toys, with any parameters that were drawn for them and the log weights of those."""
        count = len(means)
        drawn, log_share = np.zeros((count, 0)), np.zeros(count)
        if self._is_hybrid:
            if self.design.for_excess:  # a large q0 is likeliest with the parameters near their fit without signal
                drawn, log_share = draw_pulled(self._likelihood, rng, count, self._hypotheses.parameters[0.0])
            else:
                drawn = draw_parameters(self._likelihood, rng, count)
            parts = np.split(drawn, self._candidates * np.cumsum(self._counts)[:-1])
            means = np.vstack(list(map(self._hypotheses.means, self._generated, parts)))
        data = self._sampling.draw(rng, means, count)
        # Rounded, so that equal ratios keep their order on every processor.
        ranks = np.argsort(self._sampling.log_ratios(data, *self._ranked_by)[:, 0].round(6), kind="stable")
        kept = ranks[
            np.arange(0, count, self._candidates) + rng.integers(self._candidates, size=count // self._candidates)
        ]
        return data[kept], drawn[kept], log_share[kept]

    def _all_fitted(self, data: Array) -> Array:
        """Return the fits, each led by the likeliest guide. Equal data sets must tie, so they get the same fits."""
        likeliest = np.argmax([self._sampling.log_probability(data, one.data) for one in self._guides.values()], axis=0)
        fits = np.empty((len(data), 3 + 2 * len(self._points)))
        for k in np.unique(likeliest).tolist():
            fits[likeliest == k] = self._fitted(self._generated.item(k), data[likeliest == k])
        if self.observed and self._likelihood is self._analysis.likelihood:
            fits[(data == self._likelihood.observed).all(axis=1)] = np.column_stack(self.observed[:4])
        return fits

    def _fitted(self, mu: float, data: Array) -> Array:
        ordering = self.design.ordering
        fits = fit_toys(self._guides[mu], data, ordering.statistic, self._points, _TOLERANCE, ordering.bound)
        return np.column_stack([nominal_statistic(self._likelihood, data), *fits])

    def _guide(self, truth: float, points: tuple[float, ...]) -> Profile:
        """Return the profile of a generation point's average data, with every fit that chunks will ask of it."""
        data, rows = self._hypotheses.means(truth), self._likelihood.n_rows
        if self._is_hybrid:
            data[rows:] = self._likelihood.observed[rows:]
        guide = Profile(self._analysis.toy_minimiser, data, self._hypotheses.parameters[truth])
        for mu in (max(truth, 0.0), *sorted({0.0, *points}, key=lambda mu: abs(mu - truth))):
            guide.at(mu)
        _ = guide.best
        return guide
