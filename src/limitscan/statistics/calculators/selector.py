"""Which calculator a model gets. Every method asks here."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from limitscan.config.methods import CalculatorSettings
from limitscan.errors import InputError
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.calculator import Calculator, UnsuitableError
from limitscan.statistics.calculators.closed_forms import Asymptotic, NoSignal, Poisson
from limitscan.statistics.calculators.enumerated import MOST_OUTCOMES, Enumerated
from limitscan.statistics.calculators.toy import Toy
from limitscan.statistics.calculators.validity import formulae_hold, is_countable, is_linear_gaussian
from limitscan.statistics.test_statistics import Statistic
from limitscan.statistics.toys.bank import ToyBank

Answer = TypeVar("Answer")


def takes_formulae(analysis: Analysis, wanted: str, statistic: Statistic | None) -> bool:
    """Say whether the asymptotic formulae serve where no sum over outcomes does."""
    if wanted == "asymptotic" or (wanted != "toys" and is_linear_gaussian(analysis.likelihood)):
        return True
    return wanted == "auto" and statistic is not None and formulae_hold(analysis, statistic)


def _candidates(analysis: Analysis, wanted: str, statistic: Statistic | None) -> Iterator[type[Calculator]]:
    likelihood = analysis.likelihood
    if not likelihood.has_signal:
        yield NoSignal
    if wanted in ("auto", "exact") and not likelihood.has_nuisances and is_countable(likelihood):
        yield from (Poisson, Enumerated)
    if takes_formulae(analysis, wanted, statistic):
        yield Asymptotic
    if wanted != "exact":
        yield Toy


def calculate(
    analysis: Analysis,
    settings: CalculatorSettings,
    bank: ToyBank,
    statistic: Statistic | None,
    question: Callable[[Calculator], Answer],
) -> Answer:
    """Return the answer of the first calculator that the settings allow, that suits the model, and that has one.

    `statistic` is the one that the question is about, or None if no formula is good enough for it.
    """
    for kind in _candidates(analysis, settings.calculator, statistic):
        with suppress(UnsuitableError):
            return question(kind(analysis, settings, bank))
    if analysis.likelihood.has_nuisances:
        reason = "has nuisance parameters"
    elif not is_countable(analysis.likelihood):
        reason = "has data that are not whole counts"
    else:
        reason = f"has more than {MOST_OUTCOMES:,} likely outcomes"
    raise InputError(f"calculator: exact sums over all outcomes, but this model {reason}. Use auto or toys.")
