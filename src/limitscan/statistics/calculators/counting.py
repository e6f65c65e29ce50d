"""What the calculators share that count outcomes, be they enumerated or drawn."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from math import inf, log, sqrt
from typing import TypeVar

import numpy as np
from scipy.special import ndtr

from limitscan.config.methods import LimitSettings
from limitscan.errors import FitError
from limitscan.statistics.asimov import observed_q0
from limitscan.statistics.calculators.calculator import Calculator, Significance, significance_of
from limitscan.statistics.calculators.closed_forms import with_signal
from limitscan.statistics.calculators.ensemble import TIE, Design, Ensemble, spread
from limitscan.statistics.intervals import newton, scan, tables
from limitscan.statistics.intervals.interval import Interval, Tails, outer_ends
from limitscan.statistics.intervals.negative_yields import last_mu
from limitscan.statistics.intervals.scan_range import ScanRange
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.importance_sampling import for_excess, rounded
from limitscan.statistics.toys.series import FIRST_ERROR, FIRST_TOYS

Answer = TypeVar("Answer")

FARTHEST = 30.0  # sigma: beyond it the weights of outcomes underflow
_STEEPNESS = 3.5  # about d ln CLs / d ln mu at the limit: it turns a precision on mu into one on CLs
_Q0 = Ordering("two_sided", modified=False)  # at mu = 0


class Counting(Calculator):
    spacing: tuple[float, float]  # the most that test points lie apart: as a ratio, and in standard deviations

    @abstractmethod
    def settle(self, design: Design, estimate: Callable[[Ensemble], tuple[Answer, float]]) -> Answer:
        """Return the estimate from an ensemble that is large enough for its relative error to meet the precision."""

    @abstractmethod
    def generation_points(self, test_points: tuple[float, ...]) -> tuple[float, ...]:
        """Return the values of mu whose outcomes tests at these points need."""

    def settle_with_signal(self, design: Design, estimate: Callable[[Ensemble], tuple[Answer, float]]) -> Answer:
        """Do as `settle`, as if the data had the expected signal."""
        return self.settle(design, estimate)

    def tails(self, ordering: Ordering, mu: float, settings: LimitSettings) -> Tails:
        def estimate(ensemble: Ensemble) -> tuple[Tails, float]:
            typical = ensemble.typical(mu, ensemble.background, ndtr(settings.band_sigmas))
            found = tables.tails(ensemble, typical, ensemble.points)
            value = float((found.expected[2] if found.observed is None else found.observed)[0])
            found = replace(found, details=lambda: {"distributions": tables.distributions(ensemble, mu)})
            return found, found.error / max(value, 1 - settings.cl) / _STEEPNESS

        design = Design(ordering, (mu,), self.generation_points((mu,)), not self.analysis.is_blind)
        found = self.settle(design, estimate)
        if self._has_prefit_bands:
            return replace(found, expected=self.settle(design._replace(on_data=False), estimate).expected)
        return found

    def interval(self, ordering: Ordering, settings: LimitSettings) -> Interval:
        """Return the ends. The asymptotic formulae say where to look for them."""
        analysis = self.analysis
        if ordering.statistic == "lower":
            return Interval() if analysis.is_blind else Interval(lower=self._lower_end(ordering, settings), upper=inf)
        guess = newton.invert(analysis, ordering, settings)
        top = max(
            (end for end in (*guess.expected, guess.upper) if end and end < inf), default=analysis.likelihood.unit
        )
        ordering = ordering._replace(bound=min(ordering.bound, last_mu(analysis, 2 * top)))
        where, design = ScanRange.around(analysis, guess, ordering), Design(ordering, (), (), not analysis.is_blind)
        found = self._with_bands(design, where, settings)
        if not self._has_prefit_bands:
            return found
        prefit = self._with_bands(design._replace(on_data=False), where, settings)
        rejected = {
            **prefit.rejected,
            **{curve: found.rejected[curve] for curve in found.rejected.keys() & {"observed"}},
        }
        observed = {name: getattr(found, name) for name in ("lower", "upper", "upper_error", "details")}
        return replace(prefit, **observed, at_one=None, rejected=rejected)

    def significance(self, *, expected: bool) -> Significance:
        likelihood = self.analysis.likelihood
        profile = with_signal(self.analysis) if expected else self.analysis.data
        q0, mu = observed_q0(profile), rounded(likelihood.reference_mu if expected else profile.best.mu, 4)
        if q0 < TIE:
            return Significance(0.0)
        signal_only = (likelihood.expected(profile.at(0.0).x) <= 0) & (likelihood.rows.sigma == 0)
        if np.nansum(profile.data[: likelihood.n_rows][signal_only]) > log(2):  # or most experiments have such events
            self.notes += [] if expected else ["events were seen where the background is 0"]
            return Significance(inf)
        if q0 > FARTHEST**2:
            self.notes.append(f"a significance beyond {FARTHEST:g}σ comes from the asymptotic formula")
            return Significance(sqrt(q0))

        def estimate(ensemble: Ensemble) -> tuple[Significance, float]:
            outcome = ensemble.observed
            if expected or outcome is None:
                outcome = ensemble.outcomes.one(ensemble.typical(0.0, ensemble.weights(ensemble.points)[0], [0.5])[0])
            tails = ensemble.tails(np.zeros(1), outcome)[1][:, 0]
            if tails[0] <= 0:
                return Significance(inf), inf
            by_half = np.array([significance_of(log_p) for log_p in np.log(np.maximum(tails, tails[0] / 1000))])
            error = 0.0 if ensemble.is_exact else spread(by_half)
            return Significance(float(by_half[0]), error), error

        design = Design(_Q0, (mu,), for_excess(mu, q0, is_hybrid=self.nuisances == "hybrid"), True, for_excess=True)
        return (self.settle_with_signal if expected else self.settle)(design, estimate)

    @property
    def _has_prefit_bands(self) -> bool:
        return bool(self.nuisances) and not self.analysis.is_blind and self.analysis.expected_from == "prefit"

    def _placed(self, design: Design, where: ScanRange) -> Design:
        points = where.test_points(self.analysis, *self.spacing)
        return design._replace(test_points=points, generation_points=self.generation_points(points))

    def _lower_end(self, ordering: Ordering, settings: LimitSettings) -> float:
        best, alpha = self.analysis.data.best.mu, 1 - settings.cl
        if best == 0:
            return 0.0

        def estimate(ensemble: Ensemble) -> tuple[float, float]:
            assert ensemble.observed
            inversion = scan.Inversion(ensemble, alpha, is_linear=self.analysis.likelihood.is_linear)
            lower = outer_ends(inversion.rejected(ensemble.observed)[0])[0]
            return lower, inversion.lower_error(ensemble.observed) / max(lower, best / 3)  # an end may be near 0

        guess = newton.lower_end(self.analysis, ordering, alpha)
        where = ScanRange(max(guess / 5, best / 100), 1.2 * best, (guess, best))
        return self.settle(self._placed(Design(ordering, (), (), True), where), estimate)

    def _with_bands(self, design: Design, where: ScanRange, settings: LimitSettings) -> Interval:
        """Return the ends. The many toys that the precision takes are not spread out to reach a far upper band."""
        found, where = self._within(design, where, settings, for_bands=False)
        if not (wider := where.widened(self.analysis, found)):
            return found
        try:
            wider = self._trimmed(design, wider, found.upper, found.expected[2])
            far, _ = self._within(design, wider, settings, for_bands=True)
        except FitError as error:
            self.notes.append(f"an upper band is out of the toys' reach: {error}")
            return found
        pairs = zip(found.expected, far.expected, strict=True)
        bands = tuple(near if near < inf else max(end, where.high) for near, end in pairs)
        return replace(found, expected=bands, sensitivity=far.sensitivity)

    def _trimmed(self, design: Design, where: ScanRange, *ends: float | None) -> ScanRange:
        """Return a range for toys that starts just below `ends`, if the test can have no other ends."""
        is_plain = self.name == "toys" and self.analysis.likelihood.is_linear and design.ordering.modified
        return where.above(*ends) if is_plain else where

    def _within(
        self, design: Design, where: ScanRange, settings: LimitSettings, *, for_bands: bool
    ) -> tuple[Interval, ScanRange]:
        """Return the ends from the first range, `where` or a wider one, that holds those that are wanted."""
        is_linear = self.analysis.likelihood.is_linear

        def widened(found: Interval) -> ScanRange | None:
            # The lower bands are taken from the first range, and upper ones that lie outside it from the second.
            part = slice(None) if not is_linear or self.name == "exact" else slice(2, 5) if for_bands else slice(3)
            wanted = found.expected[part]
            return where.widened(self.analysis, replace(found, expected=wanted))

        def estimate(ensemble: Ensemble) -> tuple[Interval, float]:
            found = scan.invert(ensemble, settings, is_linear=is_linear)
            pairs = ((found.upper, found.upper_error), (found.expected[2], found.expected_error))
            error = max((error / end for end, error in pairs if end and end < inf), default=0.0)
            return found, 0.0 if widened(found) else FIRST_ERROR * sqrt(
                FIRST_TOYS / ensemble.size
            ) if for_bands else error

        found = self.settle(self._placed(design, where), estimate)
        if wider := widened(found):
            lowest = found.expected[2] if for_bands else min(found.expected[0], found.least_powerful or inf)
            wider = self._trimmed(design, wider, found.upper, lowest)
            return self._within(design, wider, settings, for_bands=for_bands)
        if found.upper == 0 and not design.ordering.may_be_empty:
            raise FitError(
                "the data lie so far below the background that no toy is like them. Use calculator: asymptotic"
            )
        return found, where
