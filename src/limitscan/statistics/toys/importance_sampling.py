"""Where to draw toys so that some are like the data, however far in a tail those lie.

A negative generation point -k * mu_1 stands for the means without signal, tilted k times away from those at the first
test point mu_1.
"""

from itertools import islice, pairwise
from math import ceil, log10, sqrt

import numpy as np

from limitscan.errors import FitError
from limitscan.fitting.starts import folds
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.toys.sampling import Sampling, constrained

_TILTS = np.geomspace(0.01, 1e4, 150)
_LOWER_BANDS = 1.5  # in standard deviations below the background
_PULLS = (-4.2, -3.0, -1.5, 1.5, 3.0, 4.2)  # of an auxiliary measurement
_MOST_FOLDS = 2
_HYBRID_SPACING, _MOST_BETWEEN = 2.0, 200  # in standard deviations, and in number


def rounded(mu: float, digits: int = 3) -> float:
    """Round, so that the last digits of a fit, which depend on the processor, do not change the toys."""
    return float(f"{mu:.{digits}g}")


def halfway(low: float, high: float) -> float:
    return rounded((low + high) / 2, 2 + ceil(log10(high / (high - low))))


def _below_zero(analysis: Analysis, first: float, *, is_hybrid: bool) -> tuple[float, ...]:
    """Return generation points for the lower bands, and for data with a deficit.

    The latter's mean data speak against the first test point about as much as the data do. The best fit would not do:
    one empty bin stops it, however far below their background the others lie.
    """
    likelihood, sampling = analysis.likelihood, Sampling(analysis.likelihood, auxiliary=not is_hybrid)
    profile = analysis.expected if analysis.is_blind else analysis.data
    x = np.array([profile.at(0.0).x, profile.at(first).x])
    null, tested = likelihood.asimov(np.where(constrained(likelihood) & is_hybrid, likelihood.nominal(), x))
    data = np.array([profile.data, *(sampling.tilted(null, null, tested, tilt) for tilt in _TILTS)])
    unlikely = sampling.log_probability(data, null)
    against, depths = unlikely - sampling.log_probability(data, tested), np.sqrt(2 * np.abs(unlikely[1:]))
    tilts = [_TILTS[np.argmax(depths >= _LOWER_BANDS)]]
    if not analysis.is_blind and profile.best.mu == 0:
        index = np.argmax(against[1:] >= 0.99 * against[0])
        fractions = (0.6, 0.95) if depths[index] > 3 else (0.95,) if depths[index] > 0.5 else ()
        tilts += [fraction * _TILTS[index] for fraction in fractions]
    return tuple(rounded(-first * tilt) for tilt in tilts)


def _between(analysis: Analysis, points: tuple[float, ...]) -> tuple[float, ...]:
    """Return the further generation points that hybrid toys need between the test points.

    A hybrid toy is reweighted with its drawn parameters known, so it speaks for a few *statistical* standard deviations
    around its generation point. Where systematics dominate, that is far less than the test points' spacing.
    """
    likelihood, profile = analysis.likelihood, analysis.expected if analysis.is_blind else analysis.data
    fitted = np.array([profile.at(mu).x for mu in points])

    def distances(x: Array, *, auxiliary: bool) -> Array:
        means = likelihood.asimov(x)
        return Sampling(likelihood, auxiliary=auxiliary).distances(means[:-1], means[1:])

    statistical = distances(np.where(constrained(likelihood), likelihood.nominal(), fitted), auxiliary=False)
    steps = np.ceil(statistical / np.maximum(distances(fitted, auxiliary=True), _HYBRID_SPACING) - 0.2).astype(int)
    if steps.sum() > _MOST_BETWEEN:
        raise FitError(
            "hybrid toys cannot follow a model whose systematics are this much larger than its statistical errors. "
            "Use nuisances: auto, or calculator: asymptotic"
        )
    between = [np.linspace(*pair, count + 1)[1:-1] for pair, count in zip(pairwise(points), steps.clip(1), strict=True)]
    return tuple(rounded(mu, 5) for part in between for mu in part)


def for_limits(analysis: Analysis, points: tuple[float, ...], *, is_hybrid: bool) -> tuple[float, ...]:
    """Return the generation points that tests at `points` need beside those."""
    below = _below_zero(analysis, points[0], is_hybrid=is_hybrid) if analysis.likelihood.is_linear else (0.0,)
    return (*below, 0.0, 0.0, *(_between(analysis, points) if is_hybrid else ()))


def for_excess(mu: float, q0: float, *, is_hybrid: bool) -> tuple[float, ...]:
    """Return generation points under which half of the toys pass `q0`, which data at `mu` give.

    Hybrid toys can also get there with less signal on a background that was drawn high.
    """
    sigmas = max(sqrt(q0), 2.0)
    between = [k / sigmas for k in range(1, ceil(sigmas) - 1)] if is_hybrid else []
    return tuple(rounded(mu * share, 4) for share in (0, *between, 1 - 1 / sigmas, 1, 1, 1, 1 + 0.5 / sigmas))


def other_excesses(likelihood: Likelihood, null: Array, best: Array) -> list[Array]:
    """Return the means of data that reach as large a q0 in other ways than the fit `best` does.

    A peak may be seen wherever its scale can move it. And with both variations of a systematic on one side, a smaller
    excess will do if the auxiliary measurement is far from 0.
    """
    without, found = likelihood.asimov(null), []
    excess = likelihood.asimov(best) - without
    q0 = Sampling(likelihood, auxiliary=True).distances((without + excess)[None], without[None])[0] ** 2
    for slot, edges in islice(folds(likelihood).items(), _MOST_FOLDS):
        entry, step = likelihood.n_rows + slot, likelihood.parameters.step[slot]
        for pull in _PULLS if edges == [0.0] else ():
            found.append(without + sqrt(max(1 - pull**2 / max(q0, 1), 0)) * excess)
            found[-1][entry] = without[entry] + pull * step
        for value in edges if edges != [0.0] else ():
            found.append(likelihood.asimov(np.where(np.arange(len(best)) == slot, value, best)))
            found[-1][entry] = (without[entry] + found[-1][entry]) / 2
    return found
