"""What each group of uncertainties adds to the uncertainty on mu, and to the limit.

A group is frozen at its fitted values, so that the best fit stays. Its share of the uncertainty is the difference in
quadrature, sqrt(total^2 - frozen^2), on either side. Shares of correlated groups need not add up to the total.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import nan

import numpy as np

from limitscan.config.methods import LimitSettings
from limitscan.errors import FitError
from limitscan.fitting.objective import Bounds
from limitscan.fitting.profile import Profile
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array, Integers
from limitscan.model.transforms.freeze import selected_by
from limitscan.results import Columns
from limitscan.statistics.diagnostics.fits import Estimate, Fits, median_limit
from limitscan.statistics.diagnostics.refits import Refitter, refitting
from limitscan.statistics.diagnostics.table import rows, stacked
from limitscan.statistics.intervals import newton
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.sampling import constrained

Groups = Mapping[str, Sequence[str]]
_MOST_GROUPS = 20  # of a model's own


def breakdown(fits: Fits, groups: Groups | None) -> dict[str, Columns]:
    members = _members(fits.likelihood, groups)
    return {"breakdown": stacked(row for estimate in fits.with_mu_free for row in _shares(fits, estimate, members))}


def _members(likelihood: Likelihood, groups: Groups | None) -> dict[str, Integers]:
    """Return the floating slots of each group that has any, and last of all those with a constraint."""
    model, slots = likelihood.model, likelihood.nuisances.astype(np.intp)
    is_per_bin = slots >= likelihood.parameters.n_dense
    names = [likelihood.names[slot] for slot in slots.tolist()]
    names = [name.rpartition("[")[0] if per_bin else name for name, per_bin in zip(names, is_per_bin, strict=True)]
    by_default = {name: [name] for name in list(model.groups)[:_MOST_GROUPS]}
    found = {}
    for group, patterns in (by_default if groups is None else groups).items():
        selected = set().union(*(selected_by(model, pattern) for pattern in patterns))
        found[group] = slots[np.array([name in selected for name in names], bool)]
    has_constraint = constrained(likelihood)[slots]
    if groups is None and "autoMCStats" not in found:
        found["per-bin"] = slots[is_per_bin & has_constraint]
    found["systematics"] = slots[has_constraint]
    return {group: own for group, own in found.items() if len(own)}


def _shares(fits: Fits, estimate: Estimate, members: dict[str, Integers]) -> Iterator[Columns]:
    def row(group: str, slots: Integers, errors: Array, ends: Sequence[float], limit: float) -> Columns:
        cells = dict(zip(("error_down", "error_up", "mu_hat_low", "mu_hat_high"), (*errors, *ends), strict=True))
        return rows(fit=estimate.name, group=group, parameters=len(slots), **cells, limit=limit)

    none, ends = np.zeros(0, np.intp), estimate.interval()
    total = np.abs(np.subtract(ends, estimate.mu))
    yield row("total", none, total, ends, _limit(fits, estimate, none))
    for group, slots in members.items():
        ends, limit = estimate.interval(_held(estimate.x, slots)), _limit(fits, estimate, slots)
        left = np.abs(np.subtract(ends, estimate.mu))
        with np.errstate(invalid="ignore"):  # neither interval may have an end
            yield row(group, slots, np.sqrt(np.maximum(total**2 - left**2, 0)), ends, limit)
        if group == "systematics":
            yield row("statistics", slots, left, ends, limit)


def _held(x: Array, slots: Integers) -> Bounds:
    return {slot: (value, value) for slot, value in zip(slots.tolist(), x[slots].tolist(), strict=True)}


def _limit(fits: Fits, estimate: Estimate, slots: Integers) -> float:
    """Return the asymptotic 95% CLs limit with some parameters frozen: observed for the data, and else expected."""
    likelihood, expected = fits.likelihood, fits.analysis.expected
    try:
        if estimate is not fits.best:
            x = expected.at(0.0).x
            return median_limit(Profile(Refitter(likelihood, _held(x, slots)), expected.data, x))
        analysis = refitting(likelihood.model, held=_held(estimate.x, slots))
        ordering = Ordering("tevatron" if analysis.turns else "lhc", modified=True)
        return newton.invert(analysis, ordering, LimitSettings()).upper or nan
    except FitError:
        return nan
