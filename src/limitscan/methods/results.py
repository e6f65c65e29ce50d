"""What methods return, and the rows that a scan stores for it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Protocol, TypeAlias

Columns: TypeAlias = dict[str, list[Any]]  # of equal length; cells are float, int, bool, str or None
EXPECTED_COLUMNS = ("expected_m2", "expected_m1", "expected", "expected_p1", "expected_p2")


class Result(Protocol):
    def tables(self) -> dict[str, Columns]:
        """Return this result's rows of each table. A scan adds the axes, the combination and the method's label."""
        ...


@dataclass(frozen=True, kw_only=True)
class Limit:
    """An upper limit or an interval on the signal strength μ. What was not computed, or is blinded, is None.

    `details()` returns rows of further tables:
    - `curves`: `mu`, the `observed` p-value that is compared with 1 - cl, its five expected values, `clsb` and `clb`.
    - `distributions` (toys): the test statistic at one `mu`, in bins from `q_low` to `q_high`, with its probability
      under `signal` and `background`, and `q_observed`.
    - `limit_distribution` (toys): the limit without signal, in bins from `mu_low` to `mu_high`, with `probability`.
    - `excluded_mu`, where μ is excluded in ranges: `curve` (`observed`, `expected_m2`, ...), `mu_low`, `mu_high`.
    """

    cl: float
    calculator: str
    nuisances: str | None = None
    expected_from: str
    observed: float | None = None
    observed_lower: float | None = None
    observed_unconstrained: float | None = None  # with `power`: the upper end before the constraint
    expected: tuple[float, ...] | None = None
    sensitivity: float | None = None
    observed_error: float = 0.0
    expected_error: float = 0.0
    cls_observed: float | None = None
    cls_expected: float | None = None
    mu_hat: float | None = None
    toys_fitted: int = 0
    toys_failed: int = 0
    status: Literal["ok", "no_sensitivity", "empty"] = "ok"
    message: str = ""
    details: Callable[[], dict[str, Columns]] = field(default=dict, repr=False, compare=False)

    @property
    def lower(self) -> float | None:
        return self.observed_lower

    @property
    def upper(self) -> float | None:
        return self.observed

    def tables(self) -> dict[str, Columns]:
        row = {item.name: getattr(self, item.name) for item in fields(self) if item.name != "details"}
        row.update(zip(EXPECTED_COLUMNS, row.pop("expected") or (None,) * 5, strict=True))
        return {"limits": {name: [cell] for name, cell in row.items()}, **self.details()}
