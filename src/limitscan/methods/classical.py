"""Neyman's construction with one-sided or central acceptance regions. Its upper limit is the one from CLs+b."""

from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any, cast

from limitscan import dispatch
from limitscan.calculators import choice
from limitscan.calculators.ensemble import Ensemble, Outcomes
from limitscan.calculators.enumeration import TooManyOutcomesError, enumerate_outcomes
from limitscan.calculators.toys import Design, Toys
from limitscan.config.methods import ClassicalSettings
from limitscan.methods import asymptotic_limits
from limitscan.methods.ends import Ends, outer_ends
from limitscan.methods.ensemble_limits import Inversion
from limitscan.methods.limits import Inverted, as_limit, exact_nodes, invert, refuse_exact
from limitscan.methods.nodes import Span
from limitscan.methods.significance import Significance
from limitscan.methods.toy_limits import until_precise
from limitscan.model.spec import Model
from limitscan.results import Limit
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.poisson.tails import classical_end
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.bank import ToyBank

_LEAST_LOWER = 0.01  # of the best fit: a lower end is resolved down to here
_NODE_RATIO, _NODE_SPACING = 1.8, 1.5


def _with_lower_end(analysis: Analysis, upper: Inverted, settings: ClassicalSettings, bank: ToyBank) -> Inverted:
    """Add the lower end, from the same calculator as far as that can be."""
    likelihood, alpha, ends = analysis.likelihood, 1 - settings.cl, upper.ends
    ordering = Ordering("lower", modified=False, mid_p=settings.mid_p)
    if analysis.is_blind or not likelihood.has_signal or analysis.data.best.strength == 0:
        return upper
    if upper.calculator == "exact" and (count := choice.as_one_count(likelihood)):
        events = classical_end(count.observed or 0.0, count.background, alpha=alpha, side=-1, mid_p=settings.mid_p)
        return upper._replace(ends=replace(ends, lower=float(events) / count.signal))
    best, guess = analysis.data.best.strength, asymptotic_limits.lower_end(analysis, ordering, alpha)
    if upper.calculator == "asymptotic" or (upper.calculator == "exact" and choice.is_linear_gaussian(likelihood)):
        return upper._replace(ends=replace(ends, lower=guess))

    def estimate(ensemble: Ensemble, observed: Outcomes | None) -> tuple[Ends, float]:
        assert observed is not None
        inversion = Inversion(ensemble.ordered(ordering), ordering, alpha, likelihood.mu_power)
        lower = outer_ends(inversion.rejected(observed)[0])[0]
        fitted = ends.toys_fitted + ensemble.fitted * (not ensemble.is_exact)
        found = replace(ends, lower=lower, toys_fitted=fitted, toys_failed=ends.toys_failed + ensemble.failed)
        # An end near 0 has no useful relative error.
        return found, inversion.lower_error(observed) / max(lower, best / 3)

    span = Span(max(guess / 5, _LEAST_LOWER * best), 1.2 * best)
    if upper.calculator == "exact":
        with suppress(TooManyOutcomesError):
            return upper._replace(ends=estimate(*enumerate_outcomes(analysis, "lower", exact_nodes(analysis, span)))[0])
        if settings.calculator == "exact":
            raise refuse_exact(analysis)
    nodes = span.nodes(analysis, _NODE_RATIO, _NODE_SPACING)
    toys = Toys(analysis, Design("lower", upper.nuisances or "hybrid", True, nodes, (0.0, *nodes), settings.seed))
    observed = toys.observed()
    found, notes = until_precise(toys, bank, settings.precision, lambda ensemble: estimate(ensemble, observed))
    return Inverted(replace(found, notes=ends.notes + notes), "toys", upper.nuisances)


def _without_upper_end(analysis: Analysis, settings: ClassicalSettings, bank: ToyBank) -> Inverted:
    """Return the interval of all strengths, with the calculator that a test for an excess gets."""
    ends = Ends(lower=None if analysis.is_blind else 0.0, upper=None if analysis.is_blind else inf, expected=())
    if not analysis.likelihood.has_signal:
        return Inverted(ends, "exact" if settings.calculator == "auto" else settings.calculator)
    test = Significance(analysis, settings, bank)
    has_nuisances = test.calculator == "toys" and len(analysis.likelihood.nuisances)
    return Inverted(ends, test.calculator, test.nuisances if has_nuisances else None)


def compute(model: Model, settings: ClassicalSettings, bank: ToyBank) -> Limit:
    analysis = Analysis(model, settings.expected)
    one_side = settings.model_copy(update={"cl": (1 + settings.cl) / 2}) if settings.side == "central" else settings
    if settings.side == "lower":
        inverted = _without_upper_end(analysis, settings, bank)
    else:
        inverted = invert(analysis, Ordering("lhc", modified=False, mid_p=settings.mid_p), one_side, bank)
    if settings.side != "upper":
        inverted = _with_lower_end(analysis, inverted, one_side, bank)
    return as_limit(analysis, inverted, settings, is_interval=settings.side != "upper")


def classical_interval(model: Model, **settings: Any) -> Limit:
    """Return Neyman's upper limit, lower limit or central interval. The keywords are those of `classical`."""
    return cast(Limit, dispatch.compute_with_keywords("classical", model, settings))
