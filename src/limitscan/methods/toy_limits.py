"""Adds toys until the observed and the median limit have the precision that was asked for."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil, inf, sqrt
from typing import NamedTuple, TypeVar

from limitscan.calculators.ensemble import Ensemble
from limitscan.calculators.toys import Design, Toys
from limitscan.config.methods import LimitSettings
from limitscan.errors import FitError
from limitscan.methods import ensemble_limits
from limitscan.methods.ends import Ends
from limitscan.methods.nodes import Span, anchors, bridges
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.bank import ToyBank

Answer = TypeVar("Answer")

FIRST_TOYS = 2500  # fewer would leave the outer bands, and the errors themselves, too rough
_FIRST_ERROR = 0.02  # about what they give
_NODE_RATIO, _NODE_SPACING = 1.6, 1.5


def most_toys(precision: float) -> int:
    """Return the cap: 62,500 toys at 2%, and never more than a million."""
    return int(min(max(25 / precision**2, 20_000), 1_000_000))


def until_precise(
    toys: Toys, bank: ToyBank, precision: float, estimate: Callable[[Ensemble], tuple[Answer, float]]
) -> tuple[Answer, tuple[str, ...]]:
    """Return the first estimate whose relative error meets `precision`, or the one at the cap with a note.

    Each round's size follows from the round before, so the answer does not depend on what the bank holds.
    """
    count, cap = ceil(FIRST_TOYS / toys.chunk_size), ceil(most_toys(precision) / toys.chunk_size)
    forecast = min(cap, ceil(count * max(1, (_FIRST_ERROR / precision) ** 2)))
    growth = 4  # the first round's error is too rough to base many times its cost on
    while True:
        answer, error = estimate(toys.ensemble(bank, count, forecast=forecast))
        if error <= precision:
            return answer, ()
        if count >= cap:
            return answer, (f"stopped at the cap of {count * toys.chunk_size} toys, with a precision of {error:.2%}",)
        # A margin, so that the next round is usually the last. A median on a step can settle suddenly: hence 16.
        forecast = ceil(min(cap, 1.25 * count * (error / precision) ** 2))
        count, growth = min(forecast, growth * count), 16


def _relative_error(ends: Ends, mu_power: int) -> float:
    pairs = ((ends.upper, ends.upper_error), (ends.expected[2], ends.expected_error))
    return mu_power * max((error / end for end, error in pairs if end and end < inf), default=0.0)


class _Search(NamedTuple):
    """One test to invert, with toys of one design but for their nodes and anchors."""

    analysis: Analysis
    ordering: Ordering
    settings: LimitSettings
    design: Design
    bank: ToyBank

    def ends(self, span: Span) -> Ends:
        """Return the ends. The many toys that the precision takes are not spread out to reach a far upper band."""
        ends, span = self._within(span, for_bands=False)
        if not (wider := span.widened(self.analysis, ends)):
            return ends
        try:
            far, _ = self._within(wider, for_bands=True)
        except FitError as error:
            return replace(ends, notes=(*ends.notes, f"an upper band is out of the toys' reach: {error}"))
        bands = (
            near if near < inf else max(end, span.high) for near, end in zip(ends.expected, far.expected, strict=True)
        )
        return replace(_with_toys_of(ends, far), expected=tuple(bands), sensitivity=far.sensitivity)

    def _within(self, span: Span, *, for_bands: bool) -> tuple[Ends, Span]:
        """Return the ends from the first span, `span` or a wider one, that holds those that are wanted."""
        analysis, mu_power = self.analysis, self.analysis.likelihood.mu_power
        toys = self._toys(span)
        observed = toys.observed() if self.design.on_data else None

        def widened(ends: Ends) -> Span | None:
            wanted = ends.expected if for_bands or mu_power != 1 else ends.expected[:3]
            return span.widened(analysis, replace(ends, expected=wanted))

        def estimate(ensemble: Ensemble) -> tuple[Ends, float]:
            ends = ensemble_limits.invert(ensemble, observed, self.ordering, self.settings, mu_power)
            error = _FIRST_ERROR * sqrt(FIRST_TOYS / ensemble.size) if for_bands else _relative_error(ends, mu_power)
            return ends, 0.0 if widened(ends) else error

        ends, notes = until_precise(toys, self.bank, self.settings.precision, estimate)
        if wider := widened(ends):
            return self._within(wider, for_bands=for_bands)
        if ends.upper == 0 and not self.ordering.may_be_empty:
            raise FitError(
                "the data lie so far below the background that no toy is like them. Use calculator: asymptotic"
            )
        return replace(ends, notes=notes), span

    def _toys(self, span: Span) -> Toys:
        analysis, hybrid = self.analysis, self.design.nuisances == "hybrid"
        nodes = span.nodes(analysis, _NODE_RATIO, _NODE_SPACING)
        under = anchors(analysis, nodes, hybrid=hybrid) + (bridges(analysis, nodes) if hybrid else ())
        return Toys(analysis, self.design._replace(nodes=nodes, anchors=under))


def _with_toys_of(ends: Ends, others: Ends) -> Ends:
    fitted, failed = ends.toys_fitted + others.toys_fitted, ends.toys_failed + others.toys_failed
    return replace(ends, toys_fitted=fitted, toys_failed=failed, notes=ends.notes + others.notes)


def invert(
    analysis: Analysis, ordering: Ordering, settings: LimitSettings, nuisances: str, guess: Ends, bank: ToyBank
) -> Ends:
    """Return the observed and expected ends. `guess`, from the asymptotic formulae, says where to look."""
    span = Span.around(analysis, guess, ordering)
    design = Design(ordering.statistic, nuisances, not analysis.is_blind, (), (), settings.seed)
    search = _Search(analysis, ordering, settings, design, bank)
    ends = search.ends(span)
    if analysis.is_blind or analysis.expected_from == "postfit":
        return ends
    prefit = search._replace(design=design._replace(on_data=False)).ends(span)
    return replace(
        _with_toys_of(ends, prefit),
        expected=prefit.expected,
        expected_error=prefit.expected_error,
        sensitivity=prefit.sensitivity,
        least_powerful=prefit.least_powerful,
        p_at_one=None,
        rejected={**prefit.rejected, **{curve: ends.rejected[curve] for curve in ends.rejected.keys() & {"observed"}}},
    )
