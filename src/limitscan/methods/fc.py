"""Feldman-Cousins intervals (physics/9711021). With nuisance parameters, outcomes are ranked by the profile ratio."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, sqrt
from typing import cast

from limitscan.config.methods import FcSettings
from limitscan.dispatch import Patterns, Share, compute_with_keywords
from limitscan.model.spec import Model
from limitscan.results import Limit
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.calculator import Calculator
from limitscan.statistics.calculators.selector import calculate
from limitscan.statistics.calculators.validity import as_one_count
from limitscan.statistics.intervals import newton
from limitscan.statistics.intervals.interval import Interval
from limitscan.statistics.intervals.limit import as_limit
from limitscan.statistics.poisson import limits
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.bank import ToyBank

_ORDERING = Ordering("two_sided", modified=False)
_FAR_BOUND = 4.0  # times the highest end: no likely outcome has its best fit beyond a bound this far away


def _bounded(analysis: Analysis, settings: FcSettings) -> Ordering:
    """Return the ordering with `mu_max` as its bound, if that can change how outcomes are ranked."""
    if settings.mu_max is None or not analysis.likelihood.has_signal:
        return _ORDERING
    free = newton.invert(analysis, _ORDERING, settings)
    is_near = settings.mu_max < _FAR_BOUND * max(free.upper or 0.0, *free.expected)
    return _ORDERING._replace(bound=settings.mu_max) if is_near else _ORDERING


def _lengthened(analysis: Analysis, found: Interval, settings: FcSettings) -> Interval:
    """Keep one count's upper ends from falling below the paper's lengthened ones: no uncertainty may undo those.

    Nor may `mu_max`, where it lies far enough above an end to play no part in it.
    """
    # A fit that takes a free background to 0 leaves any bins in proportion, but toys are still ranked bin by bin.
    if not as_one_count(analysis.likelihood) or not (
        count := as_one_count(analysis.likelihood, analysis.expected.at(0.0).x)
    ):
        return found
    least = limits.invert(count, _ORDERING, settings)

    def longer(end: float, lengthened: float) -> float:
        # In events: the bound ranks outcomes differently only above itself, and those must be unlikely at this end.
        room = ((settings.mu_max or inf) - lengthened) * count.signal
        return max(end, lengthened) if room > 2.5 * sqrt(count.background + lengthened * count.signal) else end

    return replace(
        found,
        upper=None if found.upper is None else longer(found.upper, least.upper or 0.0),
        expected=tuple(map(longer, found.expected, least.expected)),
        sensitivity=longer(found.sensitivity or 0.0, least.sensitivity or 0.0),
        least_powerful=longer(found.least_powerful, least.least_powerful),
    )


def compute(model: Model, settings: FcSettings, bank: ToyBank) -> Limit:
    analysis = Analysis(model, settings.expected)
    ordering = _bounded(analysis, settings)

    def question(calculator: Calculator) -> Limit:
        found = calculator.interval(ordering, settings)
        if calculator.name != "asymptotic":
            found = _lengthened(analysis, found, settings)
        return as_limit(calculator, found, settings, is_interval=True)

    return calculate(analysis, settings, bank, ordering.statistic, question)


def fc_interval(
    model: Model,
    *,
    cl: Share = 0.9,
    bands: Sequence[Share] = (1, 2),
    mu_max: float | None = None,
    power: Share | None = None,
    calculator: str = "auto",
    nuisances: str = "auto",
    precision: Share = 0.02,
    expected: str = "postfit",
    poi: str = "mu",
    freeze: Patterns = (),
    seed: int = 1,
) -> Limit:
    """Return the Feldman-Cousins interval on the signal strength μ, and its sensitivity.

    Outcomes are ranked by L(μ) / L(μ̂), with the best fit μ̂ ≥ 0 (physics/9711021). From that paper's Table IV:

    >>> interval = limitscan.fc_interval(limitscan.counting(observed=6, background=3))
    >>> round(interval.lower, 2), round(interval.upper, 2)
    (0.15, 8.47)
    """
    return cast(Limit, compute_with_keywords("fc", **locals()))
