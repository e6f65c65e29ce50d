"""P-values from toys."""

import dataclasses
from collections.abc import Callable
from functools import cached_property, partial
from itertools import accumulate
from math import log

import numpy as np
from msgspec.structs import replace

from limitscan.config.methods import TIES_KEPT, CalculatorSettings, LimitSettings
from limitscan.fitting.profile import Profile
from limitscan.model.codec import digest
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.closed_forms import with_signal
from limitscan.statistics.calculators.counting import Answer, Counting
from limitscan.statistics.calculators.ensemble import GROUPS, Design, Ensemble, Outcomes, Ties
from limitscan.statistics.intervals.interval import Interval
from limitscan.statistics.intervals.likelihood_interval import expected_error
from limitscan.statistics.intervals.negative_yields import check_hybrid_yields
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.bank import ToyBank
from limitscan.statistics.toys.importance_sampling import for_limits, rounded
from limitscan.statistics.toys.mixture import Mixture
from limitscan.statistics.toys.series import Toys

_PLAIN_CHUNK = 1024
_BEYOND_DRAWING = 1e6  # times the scale of the sensitivity


def _signal_events(profile: Profile, mu: float) -> float:
    """Return the events that `mu` adds or takes away, with the nuisance parameters of the fit without signal."""
    likelihood, null = profile.likelihood, profile.at(0.0).x
    return float(
        np.abs(likelihood.expected(likelihood.with_mu(null, mu)) - likelihood.expected(null)) @ likelihood.rows.weight
    )


class Toy(Counting):
    """`plain` is a number of toys under each hypothesis that take the place of a reweighted mixture."""

    name, spacing = "toys", (1.6, 2.0)
    plain: int | None = None

    def __init__(self, analysis: Analysis, settings: CalculatorSettings, bank: ToyBank) -> None:
        super().__init__(analysis, settings, bank)
        self.nuisances = settings.convention if len(analysis.likelihood.nuisances) else None
        self.is_hybrid = self.nuisances == "hybrid"

    def series(self, measure: Callable[[np.random.Generator], Array], size: int, purpose: str, *inputs: object) -> Toys:
        """Return toys of this model, in the convention of the settings."""
        inputs += (digest(self.analysis.likelihood.model), self.analysis.expected_from, self.is_hybrid)
        return Toys(measure, self.bank, size=size, seed=self.settings.seed, purpose=purpose, inputs=inputs)

    def count(self, toys: Toys) -> None:
        self.toys_fitted, self.toys_failed = self.toys_fitted + toys.fitted, self.toys_failed + toys.failed
        self.notes += toys.notes

    def generation_points(self, test_points: tuple[float, ...]) -> tuple[float, ...]:
        if self.is_hybrid:
            check_hybrid_yields(self.analysis, test_points[-1])
        if self.plain:
            return (0.0, *test_points)
        reachable = tuple(mu for mu in test_points if mu < _BEYOND_DRAWING * self.analysis.likelihood.unit)
        again = reachable * 2 if len(test_points) == 1 else ()
        return (*for_limits(self.analysis, test_points, is_hybrid=self.is_hybrid), *reachable, *again)

    def interval(self, ordering: Ordering, settings: LimitSettings) -> Interval:
        """Return the ends. With ties kept no CLs limit is below -ln(1 - cl) events, as without nuisance parameters.

        There CLs >= exp(-s), since each outcome has P(s + b) >= exp(-s) P(b). Only toys that measure a high signal
        efficiency would put a band lower.
        """
        found, likelihood = super().interval(ordering, settings), self.analysis.likelihood
        if not (self._ties and ordering.modified) or likelihood.lowers_yields or likelihood.rows.sigma.any():
            return found

        def least(profile: Profile) -> float:
            return -log(1 - settings.cl) * likelihood.unit / max(_signal_events(profile, likelihood.unit), 1e-300)

        bands = tuple(max(end, least(self.analysis.expected)) for end in found.expected)
        return dataclasses.replace(
            found, upper=found.upper and max(found.upper, least(self.analysis.data)), expected=bands
        )

    def settle(self, design: Design, estimate: Callable[[Ensemble], tuple[Answer, float]]) -> Answer:
        return self._settle(self.analysis, design, estimate)

    def settle_with_signal(self, design: Design, estimate: Callable[[Ensemble], tuple[Answer, float]]) -> Answer:
        if self.analysis.expected_from == "postfit" and not self.is_hybrid:
            return self.settle(design, estimate)
        model, data = self.analysis.likelihood.model, with_signal(self.analysis).data.tolist()
        starts = accumulate((channel.n_bins for channel in model.channels), initial=0)
        channels = tuple(
            replace(channel, observed=np.array([rounded(n, 6) for n in data[start : start + channel.n_bins]]))
            for channel, start in zip(model.channels, starts, strict=False)
        )
        return self._settle(Analysis(replace(model, channels=channels)), design, estimate)

    @cached_property
    def _ties(self) -> Ties | None:
        if self.nuisances != TIES_KEPT:
            return None
        likelihood, profile = self.analysis.likelihood, self.analysis.expected
        null, sigma = profile.at(0.0), expected_error(profile)
        unprofiled = float(likelihood.nll(profile.data, likelihood.with_mu(null.x, sigma))) - null.nll
        statistical_share = min((profile.at(sigma).nll - null.nll) / max(unprofiled, 1e-9), 1.0)  # of mu's variance
        return Ties(max(statistical_share, 0.0) ** 1.5, _signal_events(profile, sigma))

    def _settle(
        self, analysis: Analysis, design: Design, estimate: Callable[[Ensemble], tuple[Answer, float]]
    ) -> Answer:
        mixture = Mixture(analysis, design, is_hybrid=self.is_hybrid)
        design = mixture.design

        def of(table: Array, chunks: float) -> tuple[Answer, float]:
            outcomes = Outcomes.from_columns(table, len(design.test_points))
            at_points = outcomes.log_weights[:, : len(design.weight_points)]
            for log_weight in (outcomes.log_background_weight, outcomes.log_weight_cap, at_points):
                log_weight -= np.log(chunks)
            return estimate(Ensemble(design, outcomes, mixture.observed, ties=self._ties))

        if self.plain:
            return of(self._plain_table(mixture, design, self.plain), self.plain)[0]
        toys = self.series(mixture.chunk, mixture.size, "mixture", design, digest(analysis.likelihood.model))
        answer = toys.until_precise(self.settings.precision, lambda table: of(table, len(table) / toys.size))
        self.count(toys)
        return answer

    def _plain_table(self, mixture: Mixture, design: Design, count: int) -> Array:
        """Return toys without signal and as many at the only test point, each counted under its own hypothesis."""
        size, never, parts = min(count, _PLAIN_CHUNK), -1e4, []
        for mu, weights in zip(design.generation_points, ([0, 0, never, 0], [never, 0, 0, 0]), strict=True):
            toys = self.series(partial(mixture.plain_chunk, mu, size), size, f"plain {mu > 0}", design)
            parts.append(np.hstack([toys.first(count), np.tile(weights, (count, 1))]))
            self.count(toys)
        filler = np.zeros((-2 * count % GROUPS, parts[0].shape[1]))
        filler[:, -3] = -np.inf
        return np.vstack([*parts, filler])
