"""What the methods that invert a test share: choosing a calculator, and turning its ends into a result."""

from dataclasses import replace
from itertools import compress
from math import inf
from typing import Any, NamedTuple

import numpy as np

from limitscan.calculators import choice
from limitscan.calculators.enumeration import MOST_OUTCOMES, TooManyOutcomesError, enumerate_outcomes
from limitscan.config.methods import LimitSettings
from limitscan.errors import InputError
from limitscan.methods import asymptotic_limits, count_limits, ensemble_limits, toy_limits
from limitscan.methods.deficits import kind_of_toys, last_strength
from limitscan.methods.ends import Ends
from limitscan.methods.nodes import Span
from limitscan.model.spec import Array
from limitscan.results import NO_SIGNAL, Columns, Limit
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.bank import ToyBank

_EXACT_NODE_RATIO, _EXACT_NODE_SPACING = 1.25, 1.0
_FAR_BOUND = 4.0  # times the highest end: no likely outcome has its best fit beyond a bound this far away


class Inverted(NamedTuple):
    ends: Ends
    calculator: str
    nuisances: str | None = None


def exact_nodes(analysis: Analysis, span: Span) -> Array:
    return np.array(span.nodes(analysis, _EXACT_NODE_RATIO, _EXACT_NODE_SPACING))


def _enumerated(analysis: Analysis, ordering: Ordering, settings: LimitSettings, span: Span) -> Ends:
    ensemble, observed = enumerate_outcomes(analysis, ordering.statistic, exact_nodes(analysis, span))
    ends = ensemble_limits.invert(ensemble, observed, ordering, settings, analysis.likelihood.mu_power)
    wider = span.widened(analysis, ends)
    return _enumerated(analysis, ordering, settings, wider) if wider else ends


def refuse_exact(analysis: Analysis) -> InputError:
    """Return the error that says why a model has no exact answer."""
    if len(analysis.likelihood.nuisances):
        reason = "has nuisance parameters"
    elif not choice.is_countable(analysis.likelihood):
        reason = "has data that are not whole counts"
    else:
        reason = f"has more than {MOST_OUTCOMES:,} likely outcomes"
    return InputError(f"calculator: exact sums over all outcomes, but this model {reason}. Use auto or toys.")


def may_be_exact(analysis: Analysis, calculator: str) -> bool:
    likelihood = analysis.likelihood
    return calculator in ("auto", "exact") and not len(likelihood.nuisances) and choice.is_countable(likelihood)


def may_be_asymptotic(analysis: Analysis, ordering: Ordering, calculator: str, strength: float) -> bool:
    """Say whether to use the asymptotic formulae where no sum is possible, or raise if one was asked for."""
    if calculator == "exact":
        if choice.is_linear_gaussian(analysis.likelihood):
            return True
        raise refuse_exact(analysis)
    if calculator == "auto":
        has_formula = ordering.statistic != "lep" or not len(analysis.likelihood.nuisances)
        return has_formula and choice.has_enough_events(analysis, strength)
    return calculator == "asymptotic"


def _bounded(analysis: Analysis, ordering: Ordering, settings: LimitSettings) -> Ordering:
    """Return the ordering with `mu_max` as its bound, if that can change how outcomes are ranked."""
    if settings.mu_max is None or not ordering.is_two_sided:
        return ordering
    free = asymptotic_limits.invert(analysis, ordering, settings)
    bound = settings.mu_max ** (1 / analysis.likelihood.mu_power)
    return ordering._replace(bound=bound) if bound < _FAR_BOUND * max(free.upper or 0.0, *free.expected) else ordering


def invert(analysis: Analysis, ordering: Ordering, settings: LimitSettings, bank: ToyBank) -> Inverted:
    """Return the ends from the calculator that the settings ask for, or that suits the model."""
    likelihood, wanted = analysis.likelihood, settings.calculator
    if not likelihood.has_signal:
        lower, upper = (None, None) if analysis.is_blind else (0.0, inf)
        ends = Ends(lower=lower, upper=upper, expected=(inf,) * 5, sensitivity=inf if ordering.is_two_sided else None)
        return Inverted(ends, "exact" if wanted == "auto" else wanted)
    is_summable = may_be_exact(analysis, wanted)
    ordering = _bounded(analysis, ordering, settings)
    if is_summable and ordering.bound == inf and (count := choice.as_one_count(likelihood)):
        return Inverted(count_limits.invert(count, ordering, settings), "exact")
    guess = asymptotic_limits.invert(analysis, ordering, settings)
    top = max((end for end in (*guess.expected, guess.upper) if end and end < inf), default=likelihood.unit)
    ordering = ordering._replace(bound=min(ordering.bound, last_strength(analysis, 2 * top)))
    if is_summable:
        try:
            return Inverted(_enumerated(analysis, ordering, settings, Span.around(analysis, guess, ordering)), "exact")
        except TooManyOutcomesError:
            pass
    typical = next((end for end in guess.expected[2::-1] if 0 < end < inf), likelihood.unit)
    inner = [edge for pair in guess.rejected.get("expected", ()) for edge in pair if 0 < edge < typical]
    # Where interference folds the prediction back, no formula gives the bands of a two-sided test.
    needs_toys = (
        wanted == "auto" and ordering.is_two_sided and any(len(r) > 1 for r in guess.rejected.values() if r and r[0][0])
    )
    if not needs_toys and all(
        may_be_asymptotic(analysis, ordering, wanted, strength) for strength in (typical, *inner)
    ):
        return Inverted(guess, "exact" if wanted == "exact" else "asymptotic")
    nuisances = kind_of_toys(analysis, settings.nuisances, 1.5 * top)
    ends = toy_limits.invert(analysis, ordering, settings, nuisances, guess, bank)
    return Inverted(ends, "toys", nuisances if len(likelihood.nuisances) else None)


def _notes(analysis: Analysis, ends: Ends) -> list[str]:
    notes = list(ends.notes)
    if not analysis.likelihood.has_signal:
        notes.append(NO_SIGNAL)
    elif ends.expected and inf in (ends.upper, *ends.expected):
        notes.append("some limits do not exist: the nuisance parameters can hide a signal of any size")
    elif ends.upper and last_strength(analysis, 1.01 * ends.upper) < inf:
        notes.append("the limit is where the signal has used up a bin's yield: a larger μ would make it negative")
    # A range that starts at 0 only gives an interval its lower end.
    if any(low > 0 and high < inf for ranges in ends.rejected.values() for low, high in ranges):
        notes.append("μ is excluded in several ranges (see excluded_mu); a limit is where the last one starts")
    if ends.toys_failed:
        notes.append(f"{ends.toys_failed} of {ends.toys_fitted} toys could not be fitted and were left out")
    return notes


def as_limit(analysis: Analysis, inverted: Inverted, settings: LimitSettings, *, is_interval: bool) -> Limit:
    """Return the ends as limits on mu, within the power constraint and the physical bound."""
    ends, mu, power = inverted.ends, analysis.mu, analysis.likelihood.mu_power

    def error(end: float | None, size: float) -> float:
        return float(power * end ** (power - 1) * size) if end and end < inf else 0.0

    def details() -> dict[str, Columns]:
        rows = [(curve, mu(low), mu(high)) for curve, ranges in ends.rejected.items() for low, high in ranges]
        excluded = dict(zip(("curve", "mu_low", "mu_high"), map(list, zip(*rows, strict=True)), strict=False))
        return ends.details() | ({"excluded_mu": excluded} if rows else {})

    # A lower limit has no upper end, and so no expected ones.
    median = ends.expected[2] if ends.expected else None
    has_no_end = median is not None and (median if ends.upper is None else ends.upper) == inf
    excludes_nothing = (has_no_end and not any(ends.rejected.values())) or not analysis.likelihood.has_signal
    limit = Limit(
        cl=settings.cl,
        calculator=inverted.calculator,
        nuisances=inverted.nuisances,
        expected_from=analysis.expected_from,
        observed=None if ends.upper is None else mu(ends.upper),
        observed_lower=mu(ends.lower) if is_interval and ends.lower is not None else None,
        expected=tuple(map(mu, ends.expected)) or None,
        sensitivity=None if ends.sensitivity is None else mu(ends.sensitivity),
        observed_error=error(ends.upper, ends.upper_error),
        expected_error=error(median, ends.expected_error),
        mu_hat=analysis.mu_hat(),
        toys_fitted=ends.toys_fitted,
        toys_failed=ends.toys_failed,
        status="no_sensitivity" if excludes_nothing else "ok",
        message="; ".join(_notes(analysis, ends)),
        details=details,
    )
    if settings.power_sigmas:
        limit = _power_constrained(limit, mu(ends.least_powerful))
    if limit.observed == 0:
        limit = _with_note(replace(limit, status="empty"), "the interval is empty: the data reject every μ, even 0")
    return limit if settings.mu_max is None else _within_bound(limit, settings.mu_max)


def _with_note(limit: Limit, note: str) -> Limit:
    return replace(limit, message="; ".join(filter(None, [limit.message, note])))


def _power_constrained(limit: Limit, least: float) -> Limit:
    """Return the limit raised to `least`: arXiv:1105.3166. Excluded ranges of mu start no lower either."""

    def details() -> dict[str, Columns]:
        tables = limit.details()
        if ranges := tables.get("excluded_mu"):
            kept = [high > least for high in ranges["mu_high"]]
            ranges["mu_low"] = [max(low, least) for low in ranges["mu_low"]]
            tables["excluded_mu"] = {name: list(compress(cells, kept)) for name, cells in ranges.items()}
        return tables

    expected = limit.expected and tuple(max(end, least) for end in limit.expected)
    constrained = replace(limit, expected=expected, observed_unconstrained=limit.observed, details=details)
    if limit.observed is None or limit.observed >= least:
        return constrained
    error = limit.expected_error  # a quantile of the same toys as the median
    return _with_note(replace(constrained, observed=least, observed_error=error), "the power constraint sets the limit")


def _within_bound(limit: Limit, mu_max: float) -> Limit:
    """Return the limit cut at the physical bound."""

    def cut(end: float) -> float:
        return mu_max if end > mu_max * (1 - 1e-9) else end

    names = ("observed", "observed_lower", "observed_unconstrained", "sensitivity")
    ends: dict[str, Any] = {name: cut(end) for name in names if (end := getattr(limit, name)) is not None}
    within = replace(limit, expected=limit.expected and tuple(map(cut, limit.expected)), **ends)
    if (limit.observed_lower or 0.0) > mu_max:
        return _with_note(
            replace(within, status="empty"), "the interval is empty: the data reject every μ up to mu_max"
        )
    if within.observed == mu_max and not within.observed_lower:
        return _with_note(replace(within, status="no_sensitivity", observed_error=0.0), "no μ up to mu_max is excluded")
    return within
