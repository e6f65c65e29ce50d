"""Every method's answer for one count, side by side. With a known background it takes no fit, and so no numba."""

from collections.abc import Iterator, Sequence
from math import exp
from typing import NamedTuple

from scipy.special import ndtri_exp

from limitscan import dispatch
from limitscan.config.methods import LimitSettings
from limitscan.errors import FitError
from limitscan.model.spec import Model
from limitscan.results import Discovery, Limit
from limitscan.statistics.bayes.credible import count_ends
from limitscan.statistics.poisson import limits
from limitscan.statistics.poisson import tails as poisson
from limitscan.statistics.poisson.tails import Count
from limitscan.statistics.test_statistics import Ordering

# A row's name, its method, and the setting that picks the kind of interval.
_ROWS: tuple[tuple[str, str, dict[str, str]], ...] = (
    ("CLs upper limit", "cls", {}),
    ("Feldman-Cousins", "fc", {}),
    ("classical upper limit", "classical", {}),
    ("classical central", "classical", {"side": "central"}),
    ("Bayesian upper limit", "bayes", {}),
    ("Bayesian shortest", "bayes", {"interval": "shortest"}),
)


class Answer(NamedTuple):
    lower: float | None
    upper: float
    expected: float
    calculator: str


def _known(count: Count, method: str, kind: dict[str, str], cl: float) -> Answer:
    observed, background, signal = count.observed or 0.0, count.background, count.signal
    if method == "bayes":
        interval, median = kind.get("interval", "upper"), poisson.quantiles(background, [0.0])[0]
        (low, high), (_, expected) = (count_ends(n, background, cl, interval) for n in (observed, median))
        return Answer(low / signal if kind else None, high / signal, expected / signal, "exact")
    cl = (1 + cl) / 2 if kind else cl
    ordering = Ordering("two_sided" if method == "fc" else "lhc", modified=method == "cls")
    ends = limits.invert(count, ordering, LimitSettings(cl=cl))
    lower = ends.lower if method == "fc" else None
    if kind:
        lower = float(poisson.classical_end(observed, background, alpha=1 - cl, side=-1)) / signal
    return Answer(lower, ends.upper or 0.0, ends.expected[2], "exact")


def _fitted(model: Model, method: str, kind: dict[str, str], cl: float) -> Answer:
    limit = dispatch.compute_with_keywords(method, model, cl=cl, **kind)
    assert isinstance(limit, Limit) and limit.expected
    return Answer(limit.lower, limit.upper or 0.0, limit.expected[2], limit.calculator)


def _cells(count: Count, model: Model | None, method: str, kind: dict[str, str], cl: float) -> tuple[str, str, str]:
    try:
        lower, upper, expected, calculator = (
            _fitted(model, method, kind, cl) if model else _known(count, method, kind, cl)
        )
    except FitError as error:
        return "failed", "", str(error)
    digits = 3 if model and upper < 100 else 4 + int(upper > 1e4) + int(upper > 1e5)
    ends = f"< {upper:.{digits}g}" if lower is None else f"{lower:.{digits}g} to {upper:.{digits}g}"
    return ends if upper else "empty", f"{expected:.{digits}g}" if expected else "empty", calculator


def _excess(count: Count, model: Model | None) -> str:
    observed, background = count.observed or 0.0, count.background
    if model:
        found = dispatch.compute_with_keywords("discovery", model)
        assert isinstance(found, Discovery)
        return f"p0 = {found.p0:.3g}, significance {found.significance:.2f}σ ({found.calculator})"
    log_p = float(poisson.log_at_least(observed, background))
    if exp(log_p) >= 0.5:
        return f"p0 = 0.5, significance 0σ: no excess. P(n ≥ {observed:.10g}) = {exp(log_p):.3g}"
    return f"p0 = {exp(log_p):.3g}, significance {-ndtri_exp(log_p):.2f}σ (exact)"


def side_by_side(count: Count, levels: Sequence[float], model: Model | None = None) -> Iterator[str]:
    """Yield the lines of the table. A `model` takes the place of the count where that has uncertainties."""
    rows = [["", *(text for cl in levels for text in (f"{100 * cl:.6g}% observed", "expected")), "calculator"]]
    for name, method, kind in _ROWS:
        cells = [_cells(count, model, method, kind, cl) for cl in levels]
        rows.append([name, *(text for found in cells for text in found[:2]), cells[0][2]])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield "Limits on the number of signal events" if count.signal == 1 else "Limits on the signal strength μ"
    for row in rows:
        yield "   ".join(map(str.ljust, row, widths)).rstrip()
    yield _excess(count, model)
