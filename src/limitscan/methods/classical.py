"""Neyman's construction with one-sided or central acceptance regions. Its upper limit is the one from CLs+b."""

from dataclasses import replace
from math import inf
from typing import Any, cast

from limitscan import methods
from limitscan.calculators import choice
from limitscan.calculators.analysis import Analysis
from limitscan.calculators.bank import ToyBank
from limitscan.calculators.count import classical_end
from limitscan.calculators.ensemble import Ensemble, Outcomes
from limitscan.calculators.enumeration import enumerate_outcomes
from limitscan.calculators.statistics import Ordering
from limitscan.calculators.toys import Design, Toys
from limitscan.config.methods import ClassicalSettings
from limitscan.methods import asymptotic_limits
from limitscan.methods.ends import Ends, outer_ends
from limitscan.methods.ensemble_limits import Inversion
from limitscan.methods.limits import Inverted, as_limit, exact_nodes, invert
from limitscan.methods.nodes import Span
from limitscan.methods.results import Limit
from limitscan.methods.toy_limits import until_precise
from limitscan.model.spec import Model

_LEAST_LOWER = 0.01  # of the best fit: a lower end is resolved down to here
_NODE_RATIO, _NODE_SPACING = 1.8, 1.5


def _lower_end(analysis: Analysis, upper: Inverted, settings: ClassicalSettings, bank: ToyBank) -> Ends:
    """Return `upper`'s ends with the lower one, from the same calculator."""
    likelihood, alpha, ends = analysis.likelihood, 1 - settings.cl, upper.ends
    ordering = Ordering("lower", modified=False, mid_p=settings.mid_p)
    if analysis.is_blind or not likelihood.has_signal or analysis.data.best.strength == 0:
        return ends
    if upper.calculator == "asymptotic" or (upper.calculator == "exact" and choice.is_linear_gaussian(likelihood)):
        return replace(ends, lower=asymptotic_limits.lower_end(analysis, ordering, alpha))
    if upper.calculator == "exact" and (count := choice.as_one_count(likelihood)):
        events = classical_end(count.observed or 0.0, count.background, alpha=alpha, side=-1, mid_p=settings.mid_p)
        return replace(ends, lower=float(events) / count.signal)

    def estimate(ensemble: Ensemble, observed: Outcomes | None) -> tuple[Ends, float]:
        assert observed is not None
        inversion = Inversion(ensemble.ordered(ordering), ordering, alpha)
        lower = outer_ends(inversion.rejected(observed)[0])[0]
        fitted = ends.toys_fitted + ensemble.fitted * (not ensemble.is_exact)
        found = replace(ends, lower=lower, toys_fitted=fitted, toys_failed=ends.toys_failed + ensemble.failed)
        # An end near 0 has no useful relative error.
        return found, inversion.lower_error(observed) / max(lower, best / 3)

    best = analysis.data.best.strength
    span = Span(max(asymptotic_limits.lower_end(analysis, ordering, alpha) / 5, _LEAST_LOWER * best), 1.2 * best)
    if upper.calculator == "exact":
        return estimate(*enumerate_outcomes(analysis, "lower", exact_nodes(analysis, span)))[0]
    nodes = span.nodes(analysis, _NODE_RATIO, _NODE_SPACING)
    toys = Toys(analysis, Design("lower", upper.nuisances or "hybrid", True, nodes, (0.0, *nodes), settings.seed))
    observed = toys.observed()
    found, notes = until_precise(toys, bank, settings.precision, lambda ensemble: estimate(ensemble, observed))
    return replace(found, notes=ends.notes + notes)


def compute(model: Model, settings: ClassicalSettings, bank: ToyBank) -> Limit:
    analysis = Analysis(model, settings.expected)
    one_side = settings.model_copy(update={"cl": (1 + settings.cl) / 2}) if settings.side == "central" else settings
    inverted = invert(analysis, Ordering("lhc", modified=False, mid_p=settings.mid_p), one_side, bank)
    if settings.side == "upper":
        return as_limit(analysis, inverted, settings, is_interval=False)
    ends = _lower_end(analysis, inverted, one_side, bank)
    if settings.side == "lower":
        unbounded = None if analysis.is_blind else inf
        ends = Ends(
            lower=ends.lower, upper=unbounded, expected=(), toys_fitted=ends.toys_fitted, toys_failed=ends.toys_failed
        )
    return as_limit(analysis, inverted._replace(ends=ends), settings, is_interval=True)


def classical_interval(model: Model, **settings: Any) -> Limit:
    """Return Neyman's upper limit, lower limit or central interval. The keywords are those of `classical`."""
    return cast(Limit, methods.compute("classical", model, ClassicalSettings.from_keywords(settings)))
