"""Credible intervals for μ ≥ 0, and the Bayes factor. Nuisance parameters are marginalised."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, inf
from typing import Any, cast

import numpy as np

from limitscan.config.methods import FLAT, BayesSettings
from limitscan.dispatch import Patterns, Share, compute_with_keywords
from limitscan.errors import InputError
from limitscan.fitting.starts import folds
from limitscan.model.spec import Model
from limitscan.results import Columns, Limit
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.bayes.credible import count_ends, count_table
from limitscan.statistics.bayes.expected import expected_limits
from limitscan.statistics.bayes.modes import followed_folds
from limitscan.statistics.bayes.posterior import credible_interval
from limitscan.statistics.calculators.calculator import Calculator
from limitscan.statistics.calculators.closed_forms import NoSignal, Poisson
from limitscan.statistics.calculators.selector import calculate
from limitscan.statistics.poisson.tails import Count, quantiles
from limitscan.statistics.toys.bank import ToyBank

_NEARLY_FLAT = 0.9  # of the limit that the prior alone gives


@dataclass(frozen=True, kw_only=True)
class BayesLimit(Limit):
    """`bayes_factor` is how much more likely the data are with a signal than without. It needs a proper prior."""

    bayes_factor: float | None = None
    bayes_factor_error: float | None = None


def _of_count(count: Count, settings: BayesSettings) -> dict[str, Any]:
    observed, signal, background = count

    def ends(n: float) -> list[float]:
        return [end / signal for end in count_ends(n, background, settings.cl, settings.interval)]

    def details() -> dict[str, Columns]:
        table = count_table(observed, background)
        mu, density = np.divide(table["mu"], signal), np.multiply(table["density"], signal)
        return {"posterior": {"mu": mu.tolist(), "density": density.tolist()}}

    cells: dict[str, Any] = {
        "expected": tuple(ends(n)[1] for n in quantiles(background, settings.band_sigmas).tolist())
    }
    if observed is None:
        return cells
    return cells | dict(zip(("observed_lower", "observed"), ends(observed), strict=True), details=details)


def _integrated(calculator: Calculator, settings: BayesSettings) -> dict[str, Any]:
    analysis, notes = calculator.analysis, calculator.notes
    expected, expected_error, median = expected_limits(calculator, settings)
    seen = None if analysis.is_blind else credible_interval(analysis.data, settings)
    if expected[-1] == inf:
        notes.append("some expected limits do not exist: their posteriors cannot be normalised")
    if (reached := max(found.error / found.upper for found in (seen, median) if found)) > settings.precision:
        notes.append(f"the integration stopped at its cap, with a precision of {reached:.2%}")
    if len(folds(analysis.likelihood)) > len(followed_folds(analysis.likelihood)):
        notes.append("the posterior has too many modes to follow, so the limits can be several per cent off")
    is_plain = settings.interval == "upper" and settings.prior == FLAT
    if settings.mu_max and is_plain and expected[2] > _NEARLY_FLAT * settings.cl * settings.mu_max:
        notes.append("the search is hardly sensitive below mu_max, so the limit comes mostly from the prior")
    cells = {"expected": tuple(min(end, settings.mu_max or inf) for end in expected), "expected_error": expected_error}
    if seen is None or (posterior := seen.posterior) is None:
        return cells
    observed = {"observed": seen.upper, "observed_lower": seen.lower, "observed_error": seen.error}
    if found := posterior.log_bayes_factor():
        factor = exp(found[0]) if found[0] < 700 else inf
        observed |= {"bayes_factor": factor, "bayes_factor_error": found[1] and factor * found[1]}
    return cells | observed | {"details": lambda: {"posterior": posterior.table()}}


def compute(model: Model, settings: BayesSettings, bank: ToyBank) -> Limit:
    analysis, top = Analysis(model, settings.expected), settings.mu_max or inf
    for choices in analysis.likelihood.discrete:
        name = analysis.likelihood.names[choices.slot]
        raise InputError(f"a posterior cannot sum over the functions that {name} chooses. Add freeze: [{name}].")

    def question(calculator: Calculator) -> Limit:
        cells: dict[str, Any]
        if isinstance(calculator, NoSignal):
            cells = {"observed": None if analysis.is_blind else top, "expected": (top,) * 5, "status": "no_sensitivity"}
        elif isinstance(calculator, Poisson) and top == inf and settings.prior == FLAT:
            cells = _of_count(calculator.count, settings)
        else:
            cells = _integrated(calculator, settings)
        cells |= {"observed_lower": None} if settings.interval == "upper" else {}
        return BayesLimit(cl=settings.cl, mu_hat=analysis.mu_hat(), **cells, **calculator.columns())

    return calculate(analysis, settings, bank, "lhc", question)


def bayes_limit(
    model: Model,
    *,
    interval: str = "upper",
    prior: str = FLAT,
    cl: Share = 0.95,
    bands: Sequence[Share] = (1, 2),
    mu_max: float | None = None,
    calculator: str = "auto",
    nuisances: str = "auto",
    precision: Share = 0.01,
    expected: str = "postfit",
    poi: str = "mu",
    freeze: Patterns = (),
    seed: int = 1,
) -> BayesLimit:
    """Return the Bayesian upper limit or credible interval on the signal strength μ.

    It holds the share `cl` of the posterior, which is the likelihood times the `prior`, integrated over the nuisance
    parameters. For one count on a known background, a flat prior gives the CLs limit:

    >>> round(limitscan.bayes_limit(limitscan.counting(observed=2, background=3.5)).observed, 2)
    4.3
    """
    return cast(BayesLimit, compute_with_keywords("bayes", **locals()))
