"""Yellin's optimum interval and maximum gap: upper limits that hold whatever the background is."""

from math import inf
from typing import cast

from limitscan.config.methods import OptimumIntervalSettings
from limitscan.dispatch import Share, compute_with_keywords
from limitscan.model.spec import Model
from limitscan.results import NO_SIGNAL, Limit
from limitscan.statistics.toys.bank import ToyBank
from limitscan.statistics.yellin.limits import maximum_gap_limit, optimum_interval_limit
from limitscan.statistics.yellin.signal import cumulative


def _unused(model: Model) -> str:
    samples = [sample for channel in model.channels for sample in channel.samples]
    floating = {name for name, parameter in model.parameters.items() if not parameter.fixed} - {model.poi}
    has_backgrounds = any(not sample.is_signal and sample.yields.any() for sample in samples)
    notes = ["the backgrounds are not subtracted"] * has_backgrounds
    return "; ".join(notes + ["nuisance parameters are at their nominal values"] * bool(floating))


def compute(model: Model, settings: OptimumIntervalSettings, bank: ToyBank) -> Limit:
    signal, events = cumulative(model)
    find = maximum_gap_limit if settings.most_events == 0 else optimum_interval_limit
    return Limit(
        cl=settings.cl,
        calculator="exact" if settings.most_events == 0 else "tables",
        expected_from="none",
        observed=find(events, settings.cl) / signal if signal else inf,
        status="ok" if signal else "no_sensitivity",
        message=_unused(model) if signal else NO_SIGNAL,
    )


def optimum_interval(model: Model, *, cl: Share = 0.9, most_events: int | None = None, poi: str = "mu") -> Limit:
    """Return Yellin's upper limit on μ from a list of events, without a model of their background.

    The model must be unbinned. The methods are those of physics/0203002 and, above 54.5 signal events, arXiv:0709.2701.
    """
    return cast(Limit, compute_with_keywords("optimum_interval", **locals()))
