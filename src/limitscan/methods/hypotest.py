"""CLs at one signal strength."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from limitscan.calculators import choice
from limitscan.calculators.ensemble import Ensemble, Outcomes, quantile_outcomes, spread
from limitscan.calculators.enumeration import TooManyOutcomesError, enumerate_outcomes
from limitscan.calculators.toys import Design, Toys
from limitscan.config.methods import ClsSettings
from limitscan.errors import InputError
from limitscan.methods import asymptotic_limits, count_limits, ensemble_tables
from limitscan.methods.deficits import kind_of_toys
from limitscan.methods.ends import PValues
from limitscan.methods.limits import may_be_asymptotic, may_be_exact
from limitscan.methods.nodes import anchors
from limitscan.methods.toy_limits import until_precise
from limitscan.model.spec import Model
from limitscan.model.transforms.freeze import check_patterns, freeze
from limitscan.results import Columns, Limit
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.test_statistics import Ordering, for_cls
from limitscan.statistics.toys.bank import ToyBank

_STEEPNESS = 3.5  # about d log CLs / d log mu at the limit: it turns a precision on mu into one on CLs
_ROUGH = 0.1  # a precision that the first round of toys meets
_FAR = 30.0  # this many times the scale of the sensitivity, CLs is too small for toys to add anything


@dataclass(frozen=True, kw_only=True)
class Hypotest:
    """CLs = `clsb` / `clb` at one mu, and its five expected values. The observed ones are None when blind."""

    cls: float | None
    clsb: float | None
    clb: float | None
    expected: tuple[float, ...]
    calculator: str
    nuisances: str | None = None
    cls_error: float = 0.0
    toys_fitted: int = 0
    toys_failed: int = 0
    message: str = ""
    details: Callable[[], dict[str, Columns]] = field(default=dict, repr=False, compare=False)


def _result(p_values: PValues, mu: float, calculator: str) -> Hypotest:
    observed = (p_values.observed, p_values.signal_tail, p_values.background_tail)
    cls, clsb, clb = (None if values is None else float(values[0]) for values in observed)
    return Hypotest(
        cls=cls,
        clsb=clsb,
        clb=clb,
        expected=tuple(float(values[0]) for values in p_values.expected),
        calculator=calculator,
        details=lambda: {"curves": p_values.table(np.array([mu]))},
    )


def _from_ensemble(ensemble: Ensemble, observed: Outcomes | None, mu: float, settings: ClsSettings) -> Hypotest:
    at = ensemble.nodes
    typical = quantile_outcomes(-ensemble.statistics(at)[0], ensemble.background, ndtr(settings.band_sigmas))
    p_values = ensemble_tables.p_values(ensemble, Ordering(settings.statistic, True), observed, typical, at)
    plain = _result(p_values, mu, "exact" if ensemble.is_exact else "toys")

    def details() -> dict[str, Columns]:
        return plain.details() | {"distributions": ensemble_tables.distributions(ensemble, observed, at[0], mu)}

    if ensemble.is_exact:
        return replace(plain, details=details)
    tested = ensemble.outcome(slice(typical[2], typical[2] + 1)) if observed is None else observed
    signal, background = ensemble.tails(at, ensemble.statistics(at, tested)[:, 0])
    error = spread(signal[:, 0] / np.maximum(background[:, 0], 1e-300)) if background.all() else 1.0
    return replace(plain, cls_error=error, toys_fitted=ensemble.fitted, toys_failed=ensemble.failed, details=details)


def _from_toys(analysis: Analysis, mu: float, settings: ClsSettings, bank: ToyBank, count: int | None) -> Hypotest:
    strength = mu ** (1 / analysis.likelihood.mu_power)
    nuisances = kind_of_toys(analysis, settings.nuisances, strength)
    under = (
        (0.0, strength)
        if count
        else (*anchors(analysis, (strength,), hybrid=nuisances == "hybrid"), strength, strength)
    )
    design = Design(settings.statistic, nuisances, not analysis.is_blind, (strength,), under, settings.seed)

    def run(design: Design) -> Hypotest:
        toys = Toys(analysis, design)
        observed = toys.observed() if design.on_data else None
        if count:
            return _from_ensemble(toys.plain_ensemble(count), observed, mu, settings)

        def estimate(ensemble: Ensemble) -> tuple[Hypotest, float]:
            result = _from_ensemble(ensemble, observed, mu, settings)
            value = result.expected[2] if result.cls is None else result.cls
            return result, result.cls_error / max(value, 1 - settings.cl) / _STEEPNESS

        result, notes = until_precise(toys, bank, settings.precision, estimate)
        return replace(result, message="; ".join(notes))

    result = replace(run(design), nuisances=nuisances if len(analysis.likelihood.nuisances) else None)
    if design.on_data and analysis.expected_from == "prefit":
        return replace(result, expected=run(design._replace(on_data=False)).expected)
    return result


def cls_at(analysis: Analysis, mu: float, settings: ClsSettings, bank: ToyBank, toys: int | None = None) -> Hypotest:
    """Return CLs at `mu` from the calculator that the settings ask for, or that suits the model."""
    settings = settings.model_copy(update={"statistic": for_cls(settings.statistic, analysis.likelihood.mu_power)})
    likelihood, wanted, ordering = analysis.likelihood, settings.calculator, Ordering(settings.statistic, True)
    at = np.array([mu ** (1 / likelihood.mu_power)])
    if mu == 0 or not likelihood.has_signal:
        one = None if analysis.is_blind else np.ones(1)
        certain = PValues(observed=one, signal_tail=one, background_tail=one, expected=[np.ones(1)] * 5)
        return _result(certain, mu, "exact" if wanted == "auto" else wanted)
    is_far = at[0] > _FAR * likelihood.unit and not toys
    if may_be_exact(analysis, wanted):
        if count := choice.as_one_count(likelihood):
            return _result(count_limits.p_values(count, ordering, settings.band_sigmas, at), mu, "exact")
        try:
            if not is_far:
                return _from_ensemble(*enumerate_outcomes(analysis, settings.statistic, at), mu, settings)
        except TooManyOutcomesError:
            pass
    if is_far or may_be_asymptotic(analysis, ordering, wanted, 2 * likelihood.unit):
        p_values = asymptotic_limits.p_values_at(analysis, ordering, settings.band_sigmas, at)
        return _result(p_values, mu, "exact" if wanted == "exact" and not is_far else "asymptotic")
    return _from_toys(analysis, mu, settings, bank, toys)


def rough_cls_at(analysis: Analysis, mu: float, settings: ClsSettings, limit: Limit, bank: ToyBank) -> Hypotest:
    """Return CLs at `mu` from the calculator that gave `limit`, with the first round of toys only."""
    same = {"calculator": limit.calculator, "nuisances": limit.nuisances or "auto", "precision": _ROUGH}
    return cls_at(analysis, mu, settings.model_copy(update=same), bank)


def hypotest(model: Model, mu: float = 1.0, *, toys: int | None = None, **settings: Any) -> Hypotest:
    """Return CLs at `mu`. The keywords are those of the `cls` method.

    `toys=N` counts N plain toys under each hypothesis. Without it, reweighted toys are added until `precision` is met.
    """
    if not 0 <= mu < np.inf or (toys is not None and toys < 1):
        raise InputError(f"mu must be 0 or more and toys 1 or more, not mu={mu} and toys={toys}.")
    parsed = ClsSettings.from_keywords({"calculator": "toys" if toys else "auto"} | settings)
    check_patterns(parsed.freeze, [model])
    analysis = Analysis(freeze(model, parsed.freeze), parsed.expected)
    return cls_at(analysis, float(mu), parsed, ToyBank(), toys)
