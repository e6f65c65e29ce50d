"""What a test gives at some values of mu, and what inverting it gives, whichever calculator did it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from limitscan.model.spec import Array
from limitscan.results import EXPECTED_COLUMNS, Columns

CURVES = ("observed", *EXPECTED_COLUMNS)
Ranges = list[tuple[float, float]]


@dataclass(frozen=True, kw_only=True)
class Interval:
    """The ends of the accepted values of mu. The observed ones are None when blind."""

    lower: float | None = None
    upper: float | None = None
    expected: tuple[float, ...] = ()  # a lower limit has no upper end, and so no expected ones
    sensitivity: float | None = None
    least_powerful: float = 0.0  # the weakest mu against which the test has the `power` that was asked for
    upper_error: float = 0.0
    expected_error: float = 0.0
    at_one: "Tails | None" = None  # where the toys at hand reach mu = 1
    rejected: Mapping[str, Ranges] = field(default_factory=dict)  # by curve, where the prediction is not linear in mu
    details: Callable[[], dict[str, Columns]] = dict


@dataclass(frozen=True, kw_only=True)
class Tails:
    """The p-values at `mu`. The observed ones, with their two tails, are None when blind."""

    mu: Array
    expected: Sequence[Array]
    observed: Array | None = None
    signal: Array | None = None
    background: Array | None = None
    error: float = 0.0  # of the first observed p-value or, when blind, of the median
    details: Callable[[], dict[str, Columns]] = dict

    def first(self) -> list[float | None]:
        """Return the observed p-value and its tails at the first mu."""
        return [
            None if values is None else float(values[0]) for values in (self.observed, self.signal, self.background)
        ]

    def tables(self) -> dict[str, Columns]:
        columns = dict(zip(("mu", *CURVES), (self.mu, self.observed, *self.expected), strict=True))
        columns |= {"clsb": self.signal, "clb": self.background}
        curves = {name: [None] * len(self.mu) if cells is None else cells.tolist() for name, cells in columns.items()}
        return {"curves": curves, **self.details()}


def outer_ends(rejected: Ranges, *, below: float = 0.0) -> tuple[float, float]:
    """Return the lowest and the highest accepted mu. A range that starts under `below` starts at 0."""
    lower = rejected[0][1] if rejected and rejected[0][0] <= below and rejected[0][1] < inf else 0.0
    return lower, rejected[-1][0] if rejected and rejected[-1][1] == inf else inf
