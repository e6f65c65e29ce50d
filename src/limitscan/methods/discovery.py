"""The evidence for a signal: p0 and its significance, and the best-fit strength with its 68% interval."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

from scipy.special import ndtr

from limitscan.config.methods import DiscoverySettings
from limitscan.dispatch import Patterns, Share, compute_with_keywords, from_keywords
from limitscan.errors import FitError
from limitscan.model.spec import Model
from limitscan.model.transforms.parameters import prepared
from limitscan.results import Discovery, GlobalP
from limitscan.statistics.asimov import Analysis, observed_q0
from limitscan.statistics.calculators.calculator import Calculator
from limitscan.statistics.calculators.selector import calculate
from limitscan.statistics.intervals.likelihood_interval import likelihood_end
from limitscan.statistics.look_elsewhere import LookElsewhere, global_p_values
from limitscan.statistics.toys.bank import ToyBank


def _best_fit(analysis: Analysis) -> dict[str, float]:
    """Return q0 and the best fit with its interval, as far as the fits at a negative mu converge."""
    profile, cells = analysis.data, {"q0": observed_q0(analysis.data)}
    with suppress(FitError):
        best = profile.unbounded()
        cells["mu_hat"] = best.mu
        cells["mu_hat_high"] = likelihood_end(profile, best, 1)
        cells["mu_hat_low"] = likelihood_end(profile, best, -1, low=analysis.likelihood.least_mu)
    return cells


def _evidence(calculator: Calculator) -> Discovery:
    analysis, notes = calculator.analysis, []
    cells: dict[str, Any] = {} if analysis.likelihood.has_signal else {"status": "no_sensitivity"}
    if not analysis.is_blind:
        sigmas, error = calculator.significance(expected=False)
        cells |= {"p0": float(ndtr(-sigmas)), "significance": sigmas, "significance_error": error}
        cells |= _best_fit(analysis) if analysis.likelihood.has_signal else {}
    try:
        cells["expected_significance"] = calculator.significance(expected=True).sigmas
    except FitError as failure:  # the reference signal can be absurdly far from the data, whose significance stands
        if analysis.is_blind:
            raise
        notes.append(f"there is no expected significance: {failure}")
    return Discovery(**cells, **calculator.columns(*notes))


def compute(model: Model, settings: DiscoverySettings, bank: ToyBank) -> Discovery:
    return calculate(Analysis(model, settings.expected), settings, bank, "lower", _evidence)


def compute_joint(
    models: Sequence[Model], points: Sequence[dict[str, Any]], settings: DiscoverySettings, bank: ToyBank
) -> LookElsewhere:
    return LookElsewhere(global_p_values(models, settings, bank))


def discovery(
    model: Model,
    *,
    calculator: str = "auto",
    nuisances: str = "auto",
    precision: Share = 0.02,
    expected: str = "postfit",
    poi: str = "mu",
    freeze: Patterns = (),
    seed: int = 1,
    look_elsewhere: bool = True,
    global_toys: int | None = None,
) -> Discovery:
    """Return the local p-value p0 of an excess, its significance, and the best fit of μ.

    p0 is the probability that the background alone gives an excess at least as large. One model has no global p-value:
    `look_elsewhere` gives those of a scan.

    >>> round(limitscan.discovery(limitscan.counting(observed=12, background=3)).significance, 1)
    3.8
    """
    return cast(Discovery, compute_with_keywords("discovery", **locals()))


def look_elsewhere(
    models: Sequence[Model],
    *,
    look_elsewhere: bool = True,
    global_toys: int | None = None,
    calculator: str = "auto",
    nuisances: str = "auto",
    precision: Share = 0.02,
    expected: str = "postfit",
    poi: str = "mu",
    freeze: Patterns = (),
    seed: int = 1,
) -> list[GlobalP]:
    """Return the global p-value of each model's excess: the probability of one as large anywhere in the scan.

    `models` are those of a scan, in the order of their masses, and must share their data and background. The value
    comes from toys or, where it is small, from their upcrossings (Gross and Vitells, arXiv:1005.1891).
    """
    settings = from_keywords(DiscoverySettings, models, {k: v for k, v in locals().items() if k != "models"})
    return global_p_values([prepared(model, settings) for model in models], settings, ToyBank())
