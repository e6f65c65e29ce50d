"""CLs: a signal is excluded where CLs+b / CLb < 1 - cl (Read, J. Phys. G 28, 2693)."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from typing import cast

from limitscan.config.methods import ClsSettings
from limitscan.dispatch import Patterns, Share, as_fitted, compute_with_keywords, from_keywords
from limitscan.errors import FitError, InputError
from limitscan.model.spec import Model
from limitscan.results import Hypotest, Limit
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.calculator import Calculator, UnsuitableError
from limitscan.statistics.calculators.closed_forms import NoSignal
from limitscan.statistics.calculators.selector import calculate
from limitscan.statistics.calculators.toy import Toy
from limitscan.statistics.intervals.interval import Tails
from limitscan.statistics.intervals.limit import as_limit
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.bank import ToyBank

_ROUGH = 0.1  # a precision that the first round of toys meets


def _ordering(analysis: Analysis, settings: ClsSettings) -> Ordering:
    """Return the ordering. Where the prediction turns, a larger mu is not more signal, so q-tilde has no side.

    It would be 0 for every mu below the best fit, however badly that mu fits. The ratio to mu = 0 needs no side, and
    gives the same limits as q-tilde wherever that is sound and events are many.
    """
    return Ordering("tevatron" if settings.statistic == "lhc" and analysis.turns else settings.statistic, modified=True)


def rough_tails(calculator: Calculator, mu: float, settings: ClsSettings) -> Tails:
    """Return the p-values at `mu` from the calculator that gave a limit, with the first round of toys only."""
    analysis, rough = calculator.analysis, settings.model_copy(update={"precision": _ROUGH})
    with suppress(UnsuitableError):
        return type(calculator)(analysis, rough, calculator.bank).tails(_ordering(analysis, settings), mu, rough)
    return rough_tails(Toy(analysis, rough, calculator.bank), mu, settings)  # too many outcomes to sum


def limit_from(calculator: Calculator, settings: ClsSettings) -> Limit:
    ordering = _ordering(calculator.analysis, settings)
    if settings.limit:
        found = calculator.interval(ordering, settings)
        limit = as_limit(calculator, found, settings, is_interval=False)
        try:
            tails = found.at_one or rough_tails(calculator, 1.0, settings)
        except FitError:  # mu = 1 can be absurdly far from the limit, which stands without it
            return limit
    else:
        tails = calculator.tails(ordering, 1.0, settings)
        limit = Limit(cl=settings.cl, mu_hat=calculator.analysis.mu_hat(), details=tails.tables, **calculator.columns())
    return replace(limit, cls_observed=tails.first()[0], cls_expected=float(tails.expected[2][0]))


def compute(model: Model, settings: ClsSettings, bank: ToyBank) -> Limit:
    question = partial(limit_from, settings=settings)
    return calculate(Analysis(model, settings.expected), settings, bank, settings.statistic, question)


def cls_limit(
    model: Model,
    *,
    cl: Share = 0.95,
    bands: Sequence[Share] = (1, 2),
    mu_max: float | None = None,
    statistic: str = "lhc",
    limit: bool = True,
    calculator: str = "auto",
    nuisances: str = "auto",
    precision: Share = 0.02,
    expected: str = "postfit",
    poi: str = "mu",
    freeze: Patterns = (),
    seed: int = 1,
) -> Limit:
    """Return the observed and the five expected CLs upper limits on the signal strength μ.

    The limit is the μ at which CLs = CLs+b / CLb falls to 1 − `cl` (Read, J. Phys. G 28, 2693). Without an event it is
    −ln(1 − `cl`) signal events, whatever the background:

    >>> round(limitscan.cls_limit(limitscan.counting(observed=0, background=3)).observed, 3)
    2.996
    """
    return cast(Limit, compute_with_keywords("cls", **locals()))


def hypotest(
    model: Model,
    mu: float = 1.0,
    *,
    toys: int | None = None,
    cl: Share = 0.95,
    bands: Sequence[Share] = (1, 2),
    mu_max: float | None = None,
    statistic: str = "lhc",
    limit: bool = True,
    calculator: str = "auto",
    nuisances: str = "auto",
    precision: Share = 0.02,
    expected: str = "postfit",
    poi: str = "mu",
    freeze: Patterns = (),
    seed: int = 1,
) -> Hypotest:
    """Return CLs at the signal strength `mu`, which is excluded if CLs is below 1 − `cl`.

    `toys=N` counts N plain toys under each hypothesis. Without it, reweighted toys are added until `precision` is met.

    >>> round(limitscan.hypotest(limitscan.counting(observed=0, background=3), mu=2).cls, 3)  # exp(-2)
    0.135
    """
    keywords = {name: value for name, value in locals().items() if name in ClsSettings.model_fields}
    if not 0 <= mu < inf or (toys is not None and toys < 1):
        raise InputError(f"mu must be 0 or more and toys 1 or more, not mu={mu} and toys={toys}.")
    settings = from_keywords(
        ClsSettings, [model], keywords | ({"calculator": "toys"} if toys and calculator == "auto" else {})
    )
    analysis, bank = Analysis(as_fitted(model, settings), settings.expected), ToyBank()

    def question(chosen: Calculator) -> Hypotest:
        if isinstance(chosen, Toy):
            chosen.plain = toys
        tails = chosen.tails(_ordering(analysis, settings), float(mu), settings)
        (cls, clsb, clb), bands = tails.first(), tuple(float(band[0]) for band in tails.expected)
        return Hypotest(
            cls=cls, clsb=clsb, clb=clb, expected=bands, cls_error=tails.error, details=tails.tables, **chosen.columns()
        )

    return (
        calculate(analysis, settings, bank, settings.statistic, question)
        if mu
        else question(NoSignal(analysis, settings, bank))
    )
