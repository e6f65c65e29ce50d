"""The look-elsewhere effect: how often the background alone gives an excess as large anywhere in a scan."""

from collections.abc import Sequence
from math import ceil, log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, owens_t

from limitscan.config.methods import DiscoverySettings
from limitscan.errors import FitError
from limitscan.likelihood.arrays import LANES
from limitscan.model.codec import digest
from limitscan.model.spec import Array, Model
from limitscan.model.spectra import share
from limitscan.model.transforms.needs import with_predicted_covariance
from limitscan.results import NO_SIGNAL, Columns, GlobalP, as_columns
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.calculators.calculator import significance_of
from limitscan.statistics.calculators.ensemble import TIE
from limitscan.statistics.calculators.selector import calculate
from limitscan.statistics.poisson.tails import bisect
from limitscan.statistics.toys.bank import ToyBank
from limitscan.statistics.toys.series import Toys
from limitscan.statistics.toys.whole_scan import LEVELS, ScanPoint, WholeScan

MOST_POINTS = 5_000
_ENOUGH_TOYS = 50  # beyond an excess, for their fraction to be its p-value
_ENOUGH_UPCROSSINGS = 0.3  # for each toy: the highest level with so many is the one to start from
_BOUND_IS_CLOSE = 0.1  # below this p-value
# The default number of toys: what takes a few seconds, in units of about one term of a likelihood.
_WORK, _LEAST_TOYS, _MOST_FITTED, _MOST_LINEAR = 6e7, 200, 5_000, 20_000


class LookElsewhere(NamedTuple):
    points: list[GlobalP]

    def tables(self) -> dict[str, Columns]:
        return {"discovery": {"point": list(range(len(self.points)))} | as_columns(self.points)}


class Upcrossings:
    """Carries the mean number of upcrossings from a level that toys reach to any other (arXiv:1005.1891).

    Between two points with the correlation (1 - a²) / (1 + a²), a Gaussian field crosses u upwards with the
    probability 2 T(u, a), where T is Owen's function. On a fine grid that is Gross and Vitells' exp(-u²/2). On a coarse
    one it falls faster, down to the tail of independent points.
    """

    def __init__(self, counts: Array, n_points: int) -> None:
        """`counts` are by toy and level."""
        means = counts.mean(axis=0)
        index = max(np.flatnonzero(means >= _ENOUGH_UPCROSSINGS), default=int(means.argmax()))
        self._level, self._mean = LEVELS[index], means[index]
        self._a = bisect(lambda a: 2 * (n_points - 1) * owens_t(self._level, a) < self._mean, 0.0, 1.0)
        self._error = counts[:, index].std() / sqrt(len(counts)) / max(self._mean, 1e-300)

    def p_value(self, significance: float) -> tuple[float, float]:
        """Return the upper bound on the global p-value of a local significance, and its statistical error."""
        mean = float(self._mean * owens_t(min(significance, 1e3), self._a) / owens_t(self._level, self._a))
        return min(float(ndtr(-significance)) + mean, 1.0), float(self._error * mean)


def _default_toys(scan: WholeScan) -> int:
    def work(analysis: Analysis) -> int:
        layout = analysis.likelihood.layout
        terms = (
            len(layout.templates.yields) + 10 * len(layout.templates.peak_low) + LANES * len(layout.norms.factors.slot)
        )
        terms += int(layout.tape.value_start[-1]) // 3
        return 30 + terms + (len(layout.templates.morphs.coefficient) + layout.parameters.n_global**2) // 8

    total = sum(map(work, scan.fitted)) + 10 * len(scan.points)
    return int(np.clip(_WORK / total, _LEAST_TOYS, _MOST_FITTED if scan.fitted else _MOST_LINEAR))


def _why_none(models: Sequence[Model]) -> str:
    if any(model.is_blind for model in models):
        return "the data are blinded"
    for name in (name for model in models for name in with_predicted_covariance(model)):
        return f"the covariance of {name} follows the prediction, for which there are no toys"
    if len(models) > MOST_POINTS:
        return f"the scan has more than {MOST_POINTS:,} points"
    return "the scan has only one point" if len(models) == 1 else ""


def global_p_values(models: Sequence[Model], settings: DiscoverySettings, bank: ToyBank) -> list[GlobalP]:
    """Return each point's global p-value, or why it has none."""

    def none(reason: str) -> list[GlobalP]:
        return [GlobalP(global_message=f"no global p-value exists: {reason}")] * len(models)

    if reason := _why_none(models):
        return none(reason)
    if any(channel.gaps for model in models for channel in model.channels):
        return none("a range has gaps")
    if (shared := share(models)) is None:
        return none("the points do not share their data")
    scan, results = WholeScan(models, shared, settings), none(NO_SIGNAL)
    if not scan.points:
        return results
    inputs = ([digest(model) for model in models], settings.calculator, settings.convention)
    toys = Toys(scan.chunk, bank, size=scan.size, seed=settings.seed, purpose="look elsewhere", inputs=inputs)
    try:
        summary = toys.good(scan.size * ceil((settings.global_toys or _default_toys(scan)) / scan.size))
    except FitError as error:
        return none(str(error))
    note = f"{toys.failed} of {toys.fitted} toys could not be fitted and were left out" if toys.failed else ""
    highest, upcrossings = np.sort(summary[:, 0]), Upcrossings(summary[:, 1:], len(scan.points))
    reach = min(_ENOUGH_TOYS / len(highest), _BOUND_IS_CLOSE)

    def of(point: ScanPoint) -> GlobalP:
        fraction = 1 - int(highest.searchsorted(point.q0 - TIE)) / len(highest)
        p, error = fraction, sqrt(fraction * (1 - fraction) / len(highest))
        local = sqrt(point.q0)
        if fraction < reach and point.analysis:  # with few events, √q0 is not the significance
            analysis = Analysis(models[point.position], settings.expected)
            local = calculate(analysis, settings, bank, "lower", lambda chosen: chosen.significance(expected=False))[0]
        bound, bound_error = upcrossings.p_value(local)
        if fraction < reach:
            p, error = min(bound, reach), bound_error
        if fraction < reach or not point.analysis:
            p = max(p, float(ndtr(-local)))
        return GlobalP(
            global_p0=p,
            # Where p underflows, the trials change the significance by less than 0.2.
            global_significance=significance_of(log(p)) if p else local,
            global_p0_error=error,
            global_from="upcrossings" if fraction < reach else "toys",
            global_p0_toys=fraction,
            global_p0_upcrossings=bound,
            global_toys=len(highest),
            global_message=note,
        )

    for point in scan.points:
        results[point.position] = of(point)
    return results
