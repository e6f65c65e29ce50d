"""What methods return, and the rows that a scan stores for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from inspect import get_annotations
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, get_args, get_origin

from limitscan.errors import InputError
from limitscan.words import suggestion

if TYPE_CHECKING:
    import pandas as pd

Columns: TypeAlias = dict[str, list[Any]]  # of equal length; cells are float, int, bool, str or None
NO_SIGNAL = "the signal is zero in every bin"
EXPECTED_COLUMNS = ("expected_m2", "expected_m1", "expected", "expected_p1", "expected_p2")


class Result(Protocol):
    def tables(self) -> dict[str, Columns]:
        """Return this result's rows of each table. A scan adds the axes, the combination and the method's label."""
        ...


def _cell_type(hint: Any) -> type:
    if get_origin(hint) is Literal:
        return str
    return _cell_type(get_args(hint)[0]) if get_args(hint) else hint


@cache
def column_types(*records: type) -> Mapping[str, type]:
    """Return the columns that the fields of some dataclasses make. Inherited ones come after a class's own."""
    hints = (get_annotations(owner) for record in records for owner in record.__mro__)
    return {name: _cell_type(hint) for own in hints for name, hint in own.items() if name != "details"}


def as_columns(rows: Sequence[Any]) -> Columns:
    """Return the fields of dataclasses of one kind."""
    record: type = type(rows[0])
    return {name: [getattr(row, name) for row in rows] for name in column_types(record)}


class WithDetails:
    """A result whose further tables are made when they are asked for, or when it is pickled."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"details": partial(dict, vars(self)["details"]())}


class WithTables:
    """A result that is mostly tables."""

    details: dict[str, Columns]

    def table(self, name: str) -> "pd.DataFrame":
        """Return one table."""
        import pandas as pd

        if name not in self.details:
            raise InputError(f"there is no table {name}. {suggestion(name, self.details)}")
        return pd.DataFrame(self.details[name])


@dataclass(frozen=True, kw_only=True)
class Limit(WithDetails):
    """An upper limit or an interval on the signal strength μ. What was not computed, or is blinded, is None.

    The attributes are the columns of `limits.parquet`. `observed` is the upper limit, or an interval's upper end, and
    `lower` and `upper` are an interval's ends. `expected` holds five values from the lowest, so the median is
    `expected[2]`. `details()` returns rows of further tables:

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
        expected = {name: [end] for name, end in zip(EXPECTED_COLUMNS, self.expected or (None,) * 5, strict=True)}
        return {"limits": as_columns([self]) | expected, **self.details()}


@dataclass(frozen=True, kw_only=True)
class _Test:
    """How a test's p-values came about."""

    calculator: str
    nuisances: str | None = None
    expected_from: str
    toys_fitted: int = 0
    toys_failed: int = 0
    status: Literal["ok", "no_sensitivity"] = "ok"
    message: str = ""


@dataclass(frozen=True, kw_only=True)
class Hypotest(_Test, WithDetails):
    """CLs = `clsb` / `clb` at one μ, and its five expected values. The observed ones are None when blind."""

    cls: float | None
    clsb: float | None
    clb: float | None
    expected: tuple[float, ...]
    cls_error: float = 0.0
    details: Callable[[], dict[str, Columns]] = field(default=dict, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Discovery(_Test):
    """The evidence for a signal at one point. What depends on blinded data is None.

    `p0` is at most 0.5, so that a `significance` is never negative. The expected one is the median for μ = 1.
    """

    p0: float | None = None
    significance: float | None = None
    significance_error: float = 0.0
    expected_significance: float | None = None
    q0: float | None = None
    mu_hat: float | None = None
    mu_hat_low: float | None = None
    mu_hat_high: float | None = None

    def tables(self) -> dict[str, Columns]:
        return {"discovery": as_columns([self])}


@dataclass(frozen=True, kw_only=True)
class GlobalP:
    """The probability, without signal, of an excess as large as one point's anywhere in the scan.

    `global_from` says whether it is the fraction of toys or the estimate from upcrossings. Both stand beside it.
    """

    global_p0: float | None = None
    global_significance: float | None = None
    global_p0_error: float | None = None
    global_from: Literal["toys", "upcrossings"] | None = None
    global_p0_toys: float | None = None
    global_p0_upcrossings: float | None = None
    global_toys: int = 0
    global_message: str = ""


@dataclass(frozen=True, kw_only=True)
class TwoHypotheses(_Test, WithDetails):
    """A test between two signals by q = -2 ln(L(alternative) / L(baseline)). What depends on blinded data is None.

    Each p-value is the probability, under its hypothesis, of data at least as much like the other one. CLs is that of
    the alternative. `expected_significance` is the median against the alternative if the baseline is true, and
    `expected_significance_baseline` the converse.
    """

    q_observed: float | None = None
    p_baseline: float | None = None
    p_alternative: float | None = None
    significance_baseline: float | None = None
    significance_alternative: float | None = None
    significance_error: float = 0.0
    cls_observed: float | None = None
    cls_expected: float = 1.0
    expected_significance: float = 0.0
    expected_significance_baseline: float = 0.0
    details: Callable[[], dict[str, Columns]] = field(default=dict, repr=False, compare=False)

    def tables(self) -> dict[str, Columns]:
        return {"two_hypotheses": as_columns([self]), **self.details()}


@dataclass(frozen=True, kw_only=True)
class Region:
    """One signal region's CLs limits on the number of signal events. What depends on blinded data is None."""

    region: str
    events: float | None
    background: float  # from the control regions and the constraints alone
    cl: float
    observed_events: float | None
    expected_m2_events: float
    expected_m1_events: float
    expected_events: float
    expected_p1_events: float
    expected_p2_events: float
    visible_cross_section: float | None  # observed_events / luminosity
    clb: float | None  # at the observed limit
    p0: float | None
    significance: float | None
    calculator: str
    status: str
    message: str


def declared_columns(table: str) -> dict[str, type]:
    """Return the columns that a method's own table has even if every point failed. Others come from the results."""
    limit = column_types(Limit).items()
    declared: dict[str, Mapping[str, type]] = {
        "limits": {
            column: kind for name, kind in limit for column in (EXPECTED_COLUMNS if name == "expected" else (name,))
        },
        "discovery": column_types(Discovery, GlobalP),
        "two_hypotheses": column_types(TwoHypotheses),
        "model_independent": column_types(Region),
        "diagnostics": dict.fromkeys(("mu_hat", "mu_hat_error", "mu_hat_low", "mu_hat_high"), float),
        "coverage": dict.fromkeys(("cl", "observed_ratio", "expected_ratio", "least_coverage"), float),
        "best_fit": {"calculator": str, "p_reference": float, "toys_fitted": int, "toys_failed": int},
        "f_test": {"order": int},
        "bias": dict.fromkeys(("injected", "spurious_mu", "median_pull", "pull_error"), float),
    }
    return {**declared.get(table, {}), **dict.fromkeys(("chosen", "status", "message"), str)}
