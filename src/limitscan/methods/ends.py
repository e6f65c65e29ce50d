"""What inverting a test gives, whichever calculator did it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from limitscan.model.spec import Array
from limitscan.results import EXPECTED_COLUMNS, Columns

CURVES = ("observed", *EXPECTED_COLUMNS)
Ranges = list[tuple[float, float]]


@dataclass(frozen=True, kw_only=True)
class Ends:
    """The ends of the accepted strengths. The observed ones are None when blind; `lower` is 0 for a one-sided test."""

    lower: float | None
    upper: float | None
    expected: tuple[float, ...]
    sensitivity: float | None = None
    least_powerful: float = 0.0  # the weakest strength against which the test has the `power` that was asked for
    upper_error: float = 0.0
    expected_error: float = 0.0
    p_at_one: tuple[float | None, float] | None = None  # observed and median, where the toys at hand give them
    toys_fitted: int = 0
    toys_failed: int = 0
    rejected: Mapping[str, Ranges] = field(default_factory=dict)  # by curve, where the test is not monotonic
    notes: tuple[str, ...] = ()
    details: Callable[[], dict[str, Columns]] = dict


@dataclass(frozen=True, kw_only=True)
class PValues:
    """The p-values at some strengths. The observed ones, with their two tails, are None when blind."""

    observed: Array | None
    signal_tail: Array | None
    background_tail: Array | None
    expected: Sequence[Array]

    def table(self, mu: Array) -> Columns:
        """Return the rows of the `curves` table."""
        columns = dict(zip(CURVES, (self.observed, *self.expected), strict=True))
        columns |= {"clsb": self.signal_tail, "clb": self.background_tail}
        blank = [None] * len(mu)
        return {"mu": mu.tolist()} | {
            name: blank if cells is None else cells.tolist() for name, cells in columns.items()
        }


def outer_ends(rejected: Ranges, *, below: float = 0.0) -> tuple[float, float]:
    """Return the lowest and the highest accepted strength. A range that starts under `below` starts at 0."""
    lower = rejected[0][1] if rejected and rejected[0][0] <= below and rejected[0][1] < inf else 0.0
    return lower, rejected[-1][0] if rejected and rejected[-1][1] == inf else inf
