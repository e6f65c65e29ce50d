"""Whether the asymptotic formulae can be trusted for a model: their coverage, and their limit beside that from toys."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import cast

from limitscan.config.methods import METHODS, ChosenPoints, CoverageSettings
from limitscan.dispatch import Patterns, Share, compute_with_keywords
from limitscan.dispatch import compute as compute_method
from limitscan.model.codec import digest
from limitscan.model.spec import Model
from limitscan.results import NO_SIGNAL, Columns, Limit, as_columns
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.validity import is_countable
from limitscan.statistics.coverage import CHUNK, Experiments, times_excluded
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.bank import ToyBank
from limitscan.statistics.toys.series import Toys, share_of

_MULTIPLES = (0.25, 0.5, 0.75, 1.05, 1.4, 2.0)  # of the expected limit. With few events the formulae fail just above it
_SIGNIFICANT = 3.0  # errors


@dataclass(frozen=True, kw_only=True)
class Excluded:
    """How often the true `mu` is excluded, by the formulae and by toys. It should be at most 1 - cl."""

    mu: float
    asymptotic: float
    asymptotic_error: float
    toys: float
    toys_error: float
    toys_fitted: int
    toys_failed: int


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """`observed` and `expected` are asymptotic limits, and each ratio divides them by those of the `reference`."""

    cl: float
    observed: float | None = None
    expected: float | None = None
    reference: str | None = None  # `exact` or `toys`
    observed_ratio: float | None = None
    observed_ratio_error: float | None = None
    expected_ratio: float | None = None
    expected_ratio_error: float | None = None
    least_coverage: float | None = None
    least_coverage_error: float | None = None
    least_coverage_mu: float | None = None
    status: str = "ok"
    message: str = ""
    details: list[Excluded] = field(default_factory=list, repr=False)

    def tables(self) -> dict[str, Columns]:
        return {"coverage": as_columns([self])} | ({"excluded_share": as_columns(self.details)} if self.details else {})


def compute(model: Model, settings: CoverageSettings, bank: ToyBank) -> Coverage:
    analysis = Analysis(model, settings.expected)
    likelihood, shared = analysis.likelihood, {"cl", "expected", "nuisances", "precision", "poi", "seed"}
    own = METHODS[settings.of].settings(**settings.model_dump(include=shared, exclude_none=True))

    def limit(calculator: str) -> Limit:
        return cast(Limit, compute_method(settings.of, model, own.model_copy(update={"calculator": calculator}), bank))

    formulae = limit("asymptotic")
    if not likelihood.has_signal:
        return Coverage(cl=formulae.cl, status="no_sensitivity", message=NO_SIGNAL)
    # Where the outcomes can be summed, `auto` does so.
    reference = limit("auto" if not len(likelihood.nuisances) and is_countable(likelihood) else "toys")
    reference = limit("toys") if reference.calculator == "asymptotic" else reference
    median, true_median = (one.expected[2] if one.expected else inf for one in (formulae, reference))
    scale = median if 0 < median < inf else 2 * likelihood.unit
    tested = settings.mu or [float(f"{multiple * scale:.3g}") for multiple in _MULTIPLES]
    tested = sorted({min(mu, likelihood.parameters.high.item(likelihood.mu_index)) for mu in tested})
    shares = [_excluded(analysis, mu, 1 - formulae.cl, settings, bank) for mu in tested]
    worst = max(shares, key=lambda share: share.asymptotic)
    observed_ratio, observed_error = _ratio(formulae.observed, reference.observed, reference.observed_error)
    expected_ratio, expected_error = _ratio(median, true_median, reference.expected_error)
    too_often = f"the formulae exclude a true μ = {worst.mu:g} in {worst.asymptotic:.1%} of experiments"
    undercovers = worst.asymptotic > 1 - formulae.cl + _SIGNIFICANT * worst.asymptotic_error
    return Coverage(
        cl=formulae.cl,
        observed=formulae.observed,
        expected=median,
        reference=reference.calculator,
        observed_ratio=observed_ratio,
        observed_ratio_error=observed_error,
        expected_ratio=expected_ratio,
        expected_ratio_error=expected_error,
        least_coverage=1 - worst.asymptotic,
        least_coverage_error=worst.asymptotic_error,
        least_coverage_mu=worst.mu,
        message="; ".join(filter(None, [too_often * undercovers, reference.message])),
        details=shares,
    )


def _ratio(limit: float | None, reference: float | None, error: float) -> tuple[float | None, float | None]:
    if limit is None or reference is None or not 0 < reference < inf or limit == inf:
        return None, None
    return limit / reference, limit / reference * error / reference


def _excluded(analysis: Analysis, mu: float, alpha: float, settings: CoverageSettings, bank: ToyBank) -> Excluded:
    orderings = {
        "cls": Ordering("tevatron" if analysis.turns else "lhc", modified=True),
        "classical": Ordering("lhc", modified=False),
        "fc": Ordering("two_sided", modified=False),
    }
    ordering = orderings[settings.of]
    experiments = Experiments(analysis, ordering, mu)
    inputs = (digest(analysis.likelihood.model), ordering, mu, analysis.expected_from)
    signal, background = (
        Toys(measure, bank, size=CHUNK, seed=settings.seed, purpose=f"coverage {mu:.6g} {name}", inputs=inputs)
        for name, measure in (("signal", experiments.with_signal), ("background", experiments.without_signal))
    )
    drawn = signal.good(settings.toys)
    counts = times_excluded(drawn, background.good(settings.toys) if ordering.modified else None, alpha)
    (asymptotic, asymptotic_error), (toys, toys_error) = (share_of(count, len(drawn)) for count in counts)
    return Excluded(
        mu=mu,
        asymptotic=asymptotic,
        asymptotic_error=asymptotic_error,
        toys=toys,
        toys_error=toys_error,
        toys_fitted=signal.fitted + background.fitted,
        toys_failed=signal.failed + background.failed,
    )


def coverage(
    model: Model,
    *,
    of: str = "cls",
    cl: Share | None = None,
    mu: float | Sequence[float] = (),
    toys: int = 2000,
    nuisances: str = "auto",
    precision: Share = 0.02,
    expected: str = "postfit",
    at: ChosenPoints = "middle",
    poi: str = "mu",
    freeze: Patterns = (),
    seed: int = 1,
) -> Coverage:
    """Return how often the asymptotic formulae exclude a true signal, and how far their limit is from that of toys.

    A method covers if it excludes the true μ in at most 1 − `cl` of all experiments.
    """
    return cast(Coverage, compute_with_keywords("coverage", **locals()))
