"""What every calculator answers, whatever it makes of a statistic's distribution."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from scipy.special import ndtri_exp

from limitscan.config.methods import CalculatorSettings, LimitSettings
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.intervals.interval import Interval, Tails
from limitscan.statistics.test_statistics import Numbers, Ordering
from limitscan.statistics.toys.bank import ToyBank


class UnsuitableError(Exception):
    """A calculator cannot answer this question, and the next one is asked."""


class Significance(NamedTuple):
    sigmas: float
    error: float = 0.0


def significance_of(log_p: Numbers) -> float:
    """Return Z = Phi^-1(1 - p), or 0 for p above one half."""
    return max(0.0, -float(ndtri_exp(min(log_p, 0.0))))


class Calculator(ABC):
    """The p-values of one model. It keeps count of what they took."""

    name: str
    nuisances: str | None = None

    def __init__(self, analysis: Analysis, settings: CalculatorSettings, bank: ToyBank) -> None:
        self.analysis, self.settings, self.bank = analysis, settings, bank
        self.toys_fitted = self.toys_failed = 0
        self.notes: list[str] = []

    @abstractmethod
    def tails(self, ordering: Ordering, mu: float, settings: LimitSettings) -> Tails:
        """Return the p-value of the data at `mu`, and its quantiles without signal."""

    @abstractmethod
    def interval(self, ordering: Ordering, settings: LimitSettings) -> Interval:
        """Return the ends of the values of mu whose p-value is at least 1 - cl, and their quantiles without signal."""

    @abstractmethod
    def significance(self, *, expected: bool) -> Significance:
        """Return the significance of the data's excess, or its median with a signal at its reference value."""

    def columns(self, *notes: str) -> dict[str, Any]:
        """Return the cells that say how a result came about."""
        failed = [f"{self.toys_failed} of {self.toys_fitted} toys could not be fitted and were left out"]
        return {
            "calculator": self.name,
            "nuisances": self.nuisances,
            "expected_from": self.analysis.expected_from,
            "toys_fitted": self.toys_fitted,
            "toys_failed": self.toys_failed,
            "message": "; ".join(dict.fromkeys([*self.notes, *notes, *failed[: self.toys_failed]])),
        }
