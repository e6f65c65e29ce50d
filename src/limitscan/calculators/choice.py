"""What `auto` means: which calculator a model gets, and which kind of toys. scripts/studies/ calibrates the numbers."""

import numpy as np
from scipy.special import kl_div

from limitscan.calculators.sampling import constrained
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.poisson.tails import Count

ALWAYS_ENOUGH = 100.0  # background events in every bin
ENOUGH_EVENTS = 30.0  # effective events behind the sensitivity
FIRM_SIGNAL = 0.82  # what `signal_left` is with an uncertainty of about 30%
HARDLY_CONSTRAINED = 0.9  # of a constraint's width that the data leave
_MOST_FOR_HYBRID = 1500  # parameters


def is_countable(likelihood: Likelihood) -> bool:
    """Say whether the data are whole Poisson counts."""
    rows, counts = likelihood.rows, likelihood.observed[: likelihood.n_rows]
    is_count = (rows.weight == 1) | ((rows.weight == 0) & ~(counts > 0))  # or a bin that is switched off
    return bool((rows.sigma == 0).all() and is_count.all() and not (counts % 1 > 0).any())


def is_linear_gaussian(likelihood: Likelihood) -> bool:
    """Say whether the asymptotic formulae are exact."""
    return not len(likelihood.nuisances) and likelihood.mu_power == 1 and bool((likelihood.rows.sigma > 0).all())


def as_one_count(likelihood: Likelihood) -> Count | None:
    """Return the count, at nominal parameters, where one says all: the bins with signal have one ratio of s to b."""
    rows = np.flatnonzero(likelihood.signal)
    signal, background = likelihood.signal[rows], likelihood.background[rows]
    if not is_countable(likelihood) or not likelihood.is_linear or not len(rows) or signal.min() < 0:
        return None
    if np.ptp(background / signal) > 1e-12 * np.max(background / signal):
        return None
    observed = None if likelihood.model.is_blind else float(likelihood.observed[rows].sum())
    return Count(observed, float(signal.sum()), float(background.sum()))


def _with_and_without_signal(analysis: Analysis, strength: float) -> Array:
    """Return the rows' means in the fit of `strength` to the expected data, and the same with the signal taken out."""
    likelihood = analysis.likelihood
    x = np.array([analysis.expected.at(strength).x] * 2)
    x[1, likelihood.mu_index] = 0.0
    return likelihood.expected(x) * likelihood.rows.weight


def effective_events(analysis: Analysis, strength: float) -> float:
    """Return the number of background events in a single count that would be as far from Gaussian as this model.

    A test of `strength` weighs bin i with about w = log(1 + s/b). The sum of w * n has the skewness of a count of
    (sum w^2 b)^3 / (sum w^3 b)^2 events. Bins enter by their part in the statistic after profiling, so a large control
    region does not hide a nearly empty signal region.
    """
    likelihood, profile = analysis.likelihood, analysis.expected
    counted = (likelihood.rows.sigma == 0) & (likelihood.rows.weight > 0)
    tested, background = np.maximum(_with_and_without_signal(analysis, strength), 1e-12)
    asimov = np.maximum(profile.data[: likelihood.n_rows], 1e-12)
    has_signal = counted & (np.abs(tested - background) > 1e-6 * np.abs(tested - background).max())
    variance, weight = 2 * kl_div(asimov, tested)[has_signal], np.abs(np.log(tested / asimov))[has_signal]
    whole = 2 * (profile.at(strength).nll - profile.at(0.0).nll)
    gaussian = ((tested - asimov)[likelihood.rows.sigma > 0] / likelihood.rows.sigma[likelihood.rows.sigma > 0]) ** 2
    third = float(variance @ weight)
    return np.inf if third == 0 or whole <= 0 else float(variance.sum() + gaussian.sum()) ** 3 / third**2


def signal_left(analysis: Analysis, strength: float) -> float:
    """Return the fraction of the signal that its uncertainties leave, in a test of `strength` on data without it."""
    likelihood = analysis.likelihood
    if likelihood.mu_power != 1:
        return 1.0
    tested, background = _with_and_without_signal(analysis, strength)
    return float(np.abs(tested - background).sum() / (strength * np.abs(likelihood.signal).sum()))


def has_enough_events(analysis: Analysis, strength: float) -> bool:
    """Say whether the asymptotic formulae can be trusted near `strength`."""
    likelihood = analysis.likelihood
    in_use = (likelihood.rows.sigma == 0) & ((likelihood.background != 0) | (likelihood.signal != 0))
    if (likelihood.background[in_use] >= ALWAYS_ENOUGH).all():
        return True
    return effective_events(analysis, strength) >= ENOUGH_EVENTS and signal_left(analysis, strength) >= FIRM_SIGNAL


def constraint_left(analysis: Analysis) -> float:
    """Return the least fraction of its constraint's width that the data leave to any combination of parameters."""
    likelihood, profile = analysis.likelihood, analysis.expected
    slots = likelihood.nuisances
    has_constraint = constrained(likelihood)[slots]
    if not has_constraint.any():
        return 1.0
    if len(slots) > _MOST_FOR_HYBRID:
        return 0.0
    x = profile.at(0.0).x
    step = likelihood.parameters.step[slots]
    information = likelihood.derivatives(profile.data, x)[1][np.ix_(slots, slots)] * np.outer(step, step)
    information -= np.diag(likelihood.state.constraint_curvature[slots] * step**2 - has_constraint - 1e-9)
    covariance = np.linalg.pinv(information, hermitian=True)[np.ix_(has_constraint, has_constraint)]
    return float(np.sqrt(max(np.linalg.eigvalsh(covariance)[0], 0.0)))


def choose_nuisances(analysis: Analysis, setting: str) -> str:
    """Return the kind of toys. Drawn auxiliary measurements split ties; hybrid toys forget what data measured."""
    if setting != "auto":
        return setting
    return "hybrid" if constraint_left(analysis) >= HARDLY_CONSTRAINED else "frequentist"
