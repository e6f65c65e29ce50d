"""Where closed forms, sums and the asymptotic formulae hold. scripts/studies/ calibrates the numbers."""

from functools import partial
from math import inf

import numpy as np
from scipy.special import kl_div

from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis, asimov_profile, observed_q0, separation
from limitscan.statistics.calculators.profile_fits import fit_profiles
from limitscan.statistics.intervals.root_finder import RootFinder
from limitscan.statistics.poisson.tails import Count
from limitscan.statistics.test_statistics import Statistic
from limitscan.statistics.toys.sampling import Sampling

ENOUGH_EVENTS = 50.0  # effective events behind the sensitivity
ENOUGH_STEPS = 12.0  # events in a standard deviation, where one count says all
FIRM_SIGNAL = 0.82  # what `signal_left` is with an uncertainty of about 30%
MOST_BIAS = 0.1  # in standard deviations
_MEDIAN_LIMIT = 1.96  # its separation
_HIDDEN = 0.03  # the separation of a signal that the nuisance parameters hide whole
_EVIDENT = 10.0  # sigma
_PAIRS = 3


def is_countable(likelihood: Likelihood) -> bool:
    """Say whether the data are whole Poisson counts."""
    rows, counts = likelihood.rows, likelihood.observed[: likelihood.n_rows]
    is_count = (rows.weight == 1) | ((rows.weight == 0) & ~(counts > 0))  # or a bin that is switched off
    return bool((rows.sigma == 0).all() and is_count.all() and not (counts % 1 > 0).any())


def is_linear_gaussian(likelihood: Likelihood) -> bool:
    """Say whether the asymptotic formulae are exact."""
    return not likelihood.has_nuisances and likelihood.is_linear and bool((likelihood.rows.sigma > 0).all())


def as_one_count(likelihood: Likelihood, x: Array | None = None) -> Count | None:
    """Return the count where one says all: each bin with signal has the same share of it as of the background.

    The background is that at the parameters `x`, or the nominal one.
    """
    rows = np.flatnonzero(likelihood.signal)
    signal, background = likelihood.signal[rows], (likelihood.background if x is None else likelihood.expected(x))[rows]
    if not is_countable(likelihood) or not likelihood.is_linear or not len(rows) or signal.min() < 0:
        return None
    if np.abs(signal / signal.sum() * background.sum() - background).max() > 1e-9 * background.sum():
        return None
    observed = None if likelihood.model.is_blind else float(likelihood.observed[rows].sum())
    return Count(observed, float(signal.sum()), max(float(background.sum()), 0.0))


def _with_and_without_signal(analysis: Analysis, mu: float) -> Array:
    """Return the rows' means in the fit of `mu` to the expected data, and the same with the signal taken out."""
    likelihood = analysis.likelihood
    x = analysis.expected.at(mu).x
    return likelihood.expected(np.array([x, likelihood.with_mu(x, 0.0)])) * likelihood.rows.weight


def effective_events(analysis: Analysis, mu: float) -> float:
    return events_behind(analysis.likelihood, analysis.expected.data, *_with_and_without_signal(analysis, mu))


def events_behind(likelihood: Likelihood, *means: Array) -> float:
    """Return the number of background events in a single count that would be as far from Gaussian as this model.

    `means` are those of the Asimov data, of a test's fit to them, and of that fit without its signal. A test weighs bin
    i with about w = ln(1 + s/b). The sum of w * n has the skewness of a count of (sum w^2 b)^3 / (sum w^3 b)^2 events.
    Bins enter by their part in the statistic after profiling, so a large control region does not hide a nearly empty
    signal region.
    """
    (asimov, tested, background), sigma = (one[: likelihood.n_rows] for one in means), likelihood.rows.sigma
    gaussian = np.sum(((tested - asimov)[sigma > 0] / sigma[sigma > 0]) ** 2)
    has_signal = (sigma == 0) & (np.abs(tested - background) > 1e-6 * np.abs(tested - background).max())
    asimov, tested = np.maximum([asimov[has_signal], tested[has_signal]], 1e-12)
    variance = 2 * kl_div(asimov, tested)
    third = float(variance @ np.abs(np.log(tested / asimov)))
    return float(variance.sum() + gaussian) ** 3 / third**2 if third > 1e-12 else inf


def signal_left(analysis: Analysis, mu: float) -> float:
    """Return the fraction of the signal that its uncertainties leave, in a test of `mu` on data without it."""
    likelihood = analysis.likelihood
    nominal = likelihood.expected(likelihood.nominal(mu)) * likelihood.rows.weight - likelihood.background
    return float(np.abs(np.subtract(*_with_and_without_signal(analysis, mu))).sum() / np.abs(nominal).sum())


def bias(analysis: Analysis, mu: float) -> float:
    """Return how far, in standard deviations, the mean of -2 ln [L(mu) / L(0)] lies from its Asimov value.

    The formulae take it to be linear in the data (Wald). So it is fitted on pairs of data sets one standard deviation
    to either side of the Asimov data, in every bin or in every auxiliary measurement: a linear statistic has its Asimov
    value as their mean. Systematics that lie on one side, parameters at a bound and movable peaks show up here.
    """
    likelihood = analysis.toy_minimiser.likelihood
    sampling, guide = (
        Sampling(likelihood, auxiliary=True),
        asimov_profile(analysis.toy_minimiser, analysis.expected.at(0.0).x),
    )
    # A change of function is no such fault: the formulae hold for an envelope (arXiv:1408.6865, section 4).
    guide.held = {one.slot: (analysis.expected.at(mu).x[one.slot],) * 2 for one in likelihood.discrete}
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (2, _PAIRS, len(guide.data)))
    signs[0, :, likelihood.n_rows :] = signs[1, :, : likelihood.n_rows] = 0
    found = []
    for means in (guide.data, likelihood.asimov(analysis.expected.at(mu).x)):
        shifts = (signs * sampling.deviations(means, within_counts=True)).reshape(-1, len(means))
        data = np.vstack([means, means + shifts, means - shifts])
        ratio = fit_profiles(guide, data, "tevatron", np.array([mu]), 1e-3).values[:, 0]
        found.append(2 * abs(ratio[1:].mean() - ratio[0]) / separation(analysis.expected, mu)[0])
    return float(np.max(found))


def _hold_at(analysis: Analysis, mu: float) -> bool:
    likelihood = analysis.likelihood
    if (count := as_one_count(likelihood)) and count.signal * mu < ENOUGH_STEPS * _MEDIAN_LIMIT:
        return False
    if effective_events(analysis, mu) < ENOUGH_EVENTS:
        return False
    return not len(likelihood.nuisances) or (
        signal_left(analysis, mu) >= FIRM_SIGNAL and bias(analysis, mu) < MOST_BIAS
    )


def _hold_before_the_fit(analysis: Analysis, statistic: Statistic) -> bool:
    """Where the data show a signal beyond doubt, the fit without it is distorted, and says little about the model."""
    is_evident = (
        analysis.expected_from == "postfit" and not analysis.is_blind and observed_q0(analysis.data) > _EVIDENT**2
    )
    return is_evident and formulae_hold(Analysis(analysis.likelihood.model, "prefit"), statistic)


def formulae_hold(analysis: Analysis, statistic: Statistic) -> bool:
    """Say whether the asymptotic formulae can be trusted, as judged at the median expected limit."""
    likelihood, unit = analysis.likelihood, analysis.likelihood.unit
    # Where interference folds the prediction back, no formula gives the bands of a two-sided test.
    if (statistic == "lep" and len(likelihood.nuisances)) or (statistic == "two_sided" and analysis.turns):
        return False
    finder = RootFinder(partial(separation, analysis.expected), analysis.expected)
    if likelihood.is_linear:
        edges = [finder.crossing(_MEDIAN_LIMIT, _MEDIAN_LIMIT * unit)]
    else:
        edges = [edge for ends in finder.rejected_ranges(_MEDIAN_LIMIT, analysis.grid) for edge in ends]
    if edges := [edge for edge in edges if 0 < edge < inf]:
        return all(_hold_at(analysis, edge) for edge in edges) or _hold_before_the_fit(analysis, statistic)
    return statistic != "lower" and finder.at(100 * unit).height < _HIDDEN  # toys can find no upper end there either
