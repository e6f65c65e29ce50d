"""An interval as a method's result: with its messages, its power constraint and its physical bound."""

from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np

from limitscan.config.methods import LimitSettings
from limitscan.likelihood import arrays
from limitscan.results import Columns, Limit
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.calculator import Calculator
from limitscan.statistics.intervals.interval import CURVES, Interval
from limitscan.statistics.intervals.negative_yields import last_mu

_GONE = 0.01  # of a sample's nominal yield
_LEAP = 0.5  # in standard deviations
_MOST_NAMED = 3


def _named(what: str, names: list[str]) -> Iterator[str]:
    if names := list(dict.fromkeys(names)):
        yield f"{what}: {', '.join(names[:_MOST_NAMED])}{', ...' * (len(names) > _MOST_NAMED)}"


def what_it_rests_on(analysis: Analysis, mu: float) -> Iterator[str]:
    """Yield the notes on a fit at `mu`: free parameters that end at a bound, and backgrounds driven to zero."""
    likelihood, p = analysis.likelihood, analysis.likelihood.parameters
    x = (analysis.expected if analysis.is_blind else analysis.data).at(mu).x
    slots = likelihood.active_nuisances(x)
    is_free = (p.constraint[slots] == arrays.UNCONSTRAINED) | (p.constraint[slots] == arrays.UNIFORM)
    at_bound = slots[is_free & ((x[slots] <= p.low[slots]) | (x[slots] >= p.high[slots]))]
    yield from _named("free parameters end at a bound", [likelihood.names[slot] for slot in at_bound])
    starts, weight = likelihood.layout.templates.cell_start[:-1], likelihood.rows.weight[likelihood.row_of_cell]
    nominal, fitted = (
        np.add.reduceat(likelihood.sample_yields(at) * weight, starts) for at in (likelihood.nominal(mu), x)
    )
    # A sample matters if it could have hidden a tenth of the signal.
    is_gone = (fitted < _GONE * nominal) & (nominal > 0.1 * mu * np.abs(likelihood.signal).sum())
    names = [f"{s.name} in {c.name}" for c in likelihood.model.channels for s in c.samples] if is_gone.any() else []
    yield from _named("the limit rests on samples driven to zero or below", [names[k] for k in np.flatnonzero(is_gone)])


def _beyond_nearest_minimum(analysis: Analysis) -> Iterator[str]:
    """Yield the note that explains a difference from tools that stop at the minimum nearest to the nominal values."""
    likelihood, p = analysis.likelihood, analysis.likelihood.parameters
    if analysis.is_blind or likelihood.discrete or not (leap := analysis.data.at(0.0).leap).any():
        return
    sigmas = np.abs(leap / p.step * (p.constraint == arrays.GAUSSIAN))[: likelihood.mu_index]
    names = [likelihood.names[slot] for slot in np.argsort(-sigmas) if sigmas[slot] > _LEAP]
    yield from _named("the fit without signal has several minima, and the lowest is not the nearest in", names)


def _notes(analysis: Analysis, found: Interval) -> Iterator[str]:
    if not analysis.likelihood.has_signal:
        return
    if found.expected and inf in (found.upper, *found.expected):
        yield "some limits do not exist: the nuisance parameters can hide a signal of any size"
    elif found.upper and found.expected and last_mu(analysis, 1.01 * found.upper) < inf:
        yield "the limit is where the signal has used up a bin's yield: a larger μ would make it negative"
    likelihood = analysis.likelihood
    if found.lower == 0 and found.sensitivity is not None and likelihood.parameters.low[likelihood.mu_index] < 0:
        yield "only values from 0 up are tested: confidence_region gives the negative ones too"
    # A range that starts at 0 only gives an interval its lower end.
    if any(low > 0 and high < inf for ranges in found.rejected.values() for low, high in ranges):
        yield "μ is excluded in several ranges (see excluded_mu); a limit is where the last one starts"
    end = found.expected[2] if found.upper is None and found.expected else found.upper
    if end and end < inf and len(analysis.likelihood.nuisances):
        yield from what_it_rests_on(analysis, end)
        yield from _beyond_nearest_minimum(analysis)


def as_limit(calculator: Calculator, found: Interval, settings: LimitSettings, *, is_interval: bool) -> Limit:
    """Return the result. A power constraint raises every upper end to `least_powerful`: arXiv:1105.3166."""
    analysis, least, bound = calculator.analysis, found.least_powerful, settings.mu_max or inf

    rows = [
        (curve, max(low, least), inf if high >= bound else high)
        for curve, ranges in found.rejected.items()
        for low, high in ranges
        if high > least and low < bound
    ]

    def cut(end: float, curve: str = "") -> float:
        """Return an end within the bound. An excluded range that reaches the bound is the last one."""
        end = min([end, *(low for name, low, high in rows if name == curve and high == inf)])
        return bound if end > bound * (1 - 1e-9) else end

    def details() -> dict[str, Columns]:
        excluded = dict(zip(("curve", "mu_low", "mu_high"), map(list, zip(*rows, strict=True)), strict=False))
        return found.details() | ({"excluded_mu": excluded} if rows else {})

    median = found.expected[2] if found.expected else None
    has_no_end = median is not None and (median if found.upper is None else found.upper) == inf
    excludes_nothing = (has_no_end and not any(found.rejected.values())) or not analysis.likelihood.has_signal
    cells: dict[str, Any] = {"status": "no_sensitivity" if excludes_nothing else "ok"}
    notes = list(_notes(analysis, found))
    if found.upper is not None:
        lower, upper = found.lower or 0.0, cut(max(found.upper, least), "observed")
        cells |= {"observed": upper, "observed_error": found.upper_error if upper < bound else 0.0}
        cells |= {"observed_lower": cut(lower)} if is_interval else {}
        cells |= {"observed_unconstrained": cut(found.upper)} if settings.power_sigmas else {}
        if found.upper < least:
            cells["observed_error"] = found.expected_error  # a quantile of the same toys as the median
            notes.append("the power constraint sets the limit")
        if upper == 0 or (is_interval and lower > bound):
            cells["status"] = "empty"
            notes.append(f"the interval is empty: the data reject every μ{' up to mu_max' if upper else ', even 0'}")
        elif upper == settings.mu_max and not (is_interval and lower) and all(row[0] != "observed" for row in rows):
            cells["status"] = "no_sensitivity"
            notes.append("no μ up to mu_max is excluded")
    return Limit(
        cl=settings.cl,
        expected=tuple(cut(max(end, least), curve) for end, curve in zip(found.expected, CURVES[1:], strict=False))
        or None,
        sensitivity=None if found.sensitivity is None else cut(found.sensitivity),
        expected_error=found.expected_error,
        mu_hat=analysis.mu_hat(),
        details=details,
        **cells,
        **calculator.columns(*notes),
    )
