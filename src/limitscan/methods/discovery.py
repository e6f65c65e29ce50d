"""The evidence for a signal: p0 and its significance, and the best-fit strength with its 68% interval."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any, cast

from scipy.special import ndtr

from limitscan import dispatch
from limitscan.calculators.excess import observed_q0
from limitscan.config.methods import DiscoverySettings
from limitscan.errors import FitError
from limitscan.fitting.fitter import Fit
from limitscan.fitting.profile import Profile
from limitscan.methods.elsewhere import LookElsewhere, global_p_values
from limitscan.methods.inversion import one_sigma_distance
from limitscan.methods.significance import Significance
from limitscan.model.spec import Model
from limitscan.model.transforms.freeze import check_patterns
from limitscan.results import NO_SIGNAL, Discovery, GlobalP
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.toys.bank import ToyBank


def one_sigma_end(profile: Profile, best: Fit, side: int) -> float:
    """Return the strength above (`side` = 1) or below (-1) the best fit at which -2 log L has risen by 1."""
    reach = inf
    if side < 0:
        if observed_q0(profile) > 1:
            reach = best.strength
        elif profile.likelihood.mu_power != 1:
            return 0.0
    end = best.strength + side * one_sigma_distance(profile, best, side, reach)
    return min(profile.physical(profile.at(end)).strength, best.strength) if -inf < end < min(0, best.strength) else end


def _with_best_fit(result: Discovery, analysis: Analysis) -> Discovery:
    """Add the best fit and its interval, as far as the fits at negative strengths converge."""
    with suppress(FitError):
        best = analysis.data.unbounded()
        result = replace(result, mu_hat=analysis.mu(best.strength))
        result = replace(result, mu_hat_high=analysis.mu(one_sigma_end(analysis.data, best, 1)))
        result = replace(result, mu_hat_low=analysis.mu(one_sigma_end(analysis.data, best, -1)))
    return result


def compute(model: Model, settings: DiscoverySettings, bank: ToyBank) -> Discovery:
    analysis = Analysis(model, settings.expected)
    if not analysis.likelihood.has_signal:
        return Discovery(
            p0=None if analysis.is_blind else 0.5,
            significance=None if analysis.is_blind else 0.0,
            expected_significance=0.0,
            calculator="exact" if settings.calculator == "auto" else settings.calculator,
            expected_from=analysis.expected_from,
            status="no_sensitivity",
            message=NO_SIGNAL,
        )
    local = Significance(analysis, settings, bank)
    has_nuisances = local.calculator == "toys" and len(analysis.likelihood.nuisances)
    result = Discovery(
        calculator=local.calculator,
        nuisances=local.nuisances if has_nuisances else None,
        expected_from=analysis.expected_from,
    )
    found, notes = [], []
    if not analysis.is_blind:
        found.append(seen := local.observed())
        result = replace(_with_best_fit(result, analysis), q0=observed_q0(analysis.data))
        result = replace(
            result, p0=float(ndtr(-seen.significance)), significance=seen.significance, significance_error=seen.error
        )
    try:
        found.append(local.expected())
        result = replace(result, expected_significance=found[-1].significance)
    except FitError as error:  # mu = 1 can be absurdly far from the data, whose significance stands without it
        if analysis.is_blind:
            raise
        notes.append(f"there is no expected significance: {error}")
    return replace(
        result,
        toys_fitted=sum(excess.toys_fitted for excess in found),
        toys_failed=sum(excess.toys_failed for excess in found),
        message="; ".join(dict.fromkeys([*(note for excess in found for note in excess.notes), *notes])),
    )


def compute_joint(
    models: Sequence[Model], points: Sequence[dict[str, Any]], settings: DiscoverySettings, bank: ToyBank
) -> LookElsewhere:
    return LookElsewhere(global_p_values(models, settings, bank))


def discovery(model: Model, **settings: Any) -> Discovery:
    """Return the local p0, the significance and the best fit. The keywords are those of the `discovery` method."""
    return cast(Discovery, dispatch.compute_with_keywords("discovery", model, settings))


def look_elsewhere(models: Sequence[Model], **settings: Any) -> list[GlobalP]:
    """Return the global p-value of each model's excess. The models are a scan's, in the order of their masses."""
    parsed = DiscoverySettings.from_keywords(settings)
    check_patterns(parsed.freeze, models)
    return cast(LookElsewhere, dispatch.compute_joint("discovery", models, [], parsed, ToyBank())).points
