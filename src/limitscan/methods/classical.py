"""Neyman's construction with one-sided or central acceptance regions. Its upper limit is the one from CLs+b."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from limitscan.config.methods import ClassicalSettings
from limitscan.dispatch import Patterns, Share, compute_with_keywords
from limitscan.model.spec import Model
from limitscan.results import Limit
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.calculator import Calculator
from limitscan.statistics.calculators.selector import calculate
from limitscan.statistics.intervals.limit import as_limit
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.bank import ToyBank


def compute(model: Model, settings: ClassicalSettings, bank: ToyBank) -> Limit:
    one_side = settings.model_copy(update={"cl": (1 + settings.cl) / 2}) if settings.side == "central" else settings
    ordering = Ordering("lower" if settings.side == "lower" else "lhc", modified=False, mid_p=settings.mid_p)

    def question(calculator: Calculator) -> Limit:
        found = calculator.interval(ordering, one_side)
        if settings.side == "central":
            found = replace(found, lower=calculator.interval(ordering._replace(statistic="lower"), one_side).lower)
        return as_limit(calculator, found, settings, is_interval=settings.side != "upper")

    return calculate(Analysis(model, settings.expected), settings, bank, ordering.statistic, question)


def classical_interval(
    model: Model,
    *,
    side: str = "upper",
    mid_p: bool = False,
    cl: Share = 0.95,
    bands: Sequence[Share] = (1, 2),
    mu_max: float | None = None,
    power: Share | None = None,
    calculator: str = "auto",
    nuisances: str = "auto",
    precision: Share = 0.02,
    expected: str = "postfit",
    poi: str = "mu",
    freeze: Patterns = (),
    seed: int = 1,
) -> Limit:
    """Return Neyman's upper limit, lower limit or central interval on the signal strength μ.

    The upper limit is the μ at which CLs+b falls to 1 − `cl`. After a large deficit even μ = 0 is rejected:

    >>> limitscan.classical_interval(limitscan.counting(observed=0, background=3), cl=0.9).status
    'empty'
    """
    return cast(Limit, compute_with_keywords("classical", **locals()))
