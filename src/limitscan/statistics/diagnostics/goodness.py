"""Goodness of fit: the deviance -2 log(L / L_saturated), where the saturated model expects just what was observed.

Baker and Cousins, Nucl. Instrum. Meth. 221 (1984) 437. The constraints count as measurements.
"""

from functools import partial
from math import nan, sqrt

import numpy as np
from scipy.special import chdtrc, gammaln, kl_div, xlogy

from limitscan.config.methods import DiagnosticsSettings
from limitscan.likelihood import arrays
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array, Mask
from limitscan.results import Columns
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.diagnostics.binning import Binning, negligible
from limitscan.statistics.diagnostics.fits import Estimate, Fits
from limitscan.statistics.diagnostics.refits import is_large
from limitscan.statistics.diagnostics.table import rows, stacked
from limitscan.statistics.diagnostics.toys import CHUNK, toy_count, toys_about
from limitscan.statistics.toys.bank import ToyBank
from limitscan.statistics.toys.series import share_of

ENOUGH_EVENTS = 10.0  # expected in every bin, for the chi-squared distribution
MOST_TOYS = 10  # times the setting `toys`, where the p-value is small
_EMPTY = 1e-2  # events: empty bins that together expect fewer say nothing
_TIE = 1e-6
_MANY_BINS = 200  # for a sum over bins to be known by its mean and its spread


def goodness_of_fit(fits: Fits, settings: DiagnosticsSettings, bank: ToyBank) -> dict[str, Columns]:
    binning = Binning(fits.likelihood)
    tests = [_test(fits.analysis, estimate, binning, settings, bank) for estimate in fits.to_data]
    return {"goodness_of_fit": stacked(row for row, _ in tests), "deviances": stacked(toys for _, toys in tests)}


def deviances(likelihood: Likelihood, binning: Binning, data: Array, x: Array) -> Array:
    """Return the deviance of each data set. Events have no saturated model, so their histogram stands for them."""
    counting, summing = binning.counting[binning.is_unbinned], binning.summing[binning.is_unbinned]
    binned = data.copy()
    binned[:, counting.indices] = np.nan
    nll = likelihood.nll(binned, x)  # whose terms are deviances already
    if counting.nnz:
        expected = np.maximum(summing @ likelihood.expected(x).T, 1e-30)
        nll += np.nansum(kl_div(counting @ data[:, : likelihood.n_rows].T, expected), axis=0)
    return np.maximum(2 * nll, 0.0)


def _test(
    analysis: Analysis, estimate: Estimate, binning: Binning, settings: DiagnosticsSettings, bank: ToyBank
) -> tuple[Columns, Columns]:
    likelihood = estimate.likelihood
    deviance = float(deviances(likelihood, binning, estimate.data[None], estimate.x[None])[0])
    observed = binning.counting @ estimate.data[: likelihood.n_rows]
    expected = binning.summing @ likelihood.expected(estimate.x)
    if_empty = np.where((observed == 0) & (binning.sigmas == 0), np.abs(expected), np.inf)
    in_use = ~np.isnan(observed) & ~negligible(if_empty, _EMPTY)
    is_free = np.isin(likelihood.parameters.constraint, (arrays.UNCONSTRAINED, arrays.UNIFORM)) & estimate.varied
    freedom = max(int(in_use.sum() - is_free.sum()) + estimate.covariance.n_flat, 0)

    calculator: str | None = settings.calculator if freedom else None
    mean, spread, is_count = float(freedom), sqrt(2 * freedom), in_use & (binning.sigmas == 0)
    if calculator == "auto" and binning.is_unbinned[in_use].any():
        calculator = "toys"
    elif calculator == "auto" and _is_chi_squared(estimate, expected[is_count], freedom):
        calculator = "asymptotic"
    elif calculator == "auto":
        moments = _moments(estimate, binning, is_count, freedom) if is_large(likelihood) else None
        calculator, (mean, spread) = "moments" if moments else "toys", moments or (mean, spread)
    p_value, p_error, toys, failed = nan, nan, np.zeros(0), 0
    if calculator == "toys":
        toys, failed = _toys(analysis, estimate, deviance, settings, bank)
        p_value, p_error = share_of(int((toys >= deviance - _TIE).sum()), len(toys))
        mean, spread = toys.mean(), toys.std()
    elif calculator:
        scale = spread**2 / (2 * mean)  # of the chi-squared distribution with these moments
        p_value, p_error = max(chdtrc(mean / scale, deviance / scale), 1e-300), 0.0
    row = rows(
        fit=estimate.name,
        deviance=deviance,
        degrees_of_freedom=freedom,
        mean=mean,
        spread=spread,
        p_value=p_value,
        p_error=p_error,
        calculator=calculator,
        toys_fitted=len(toys) + failed,
        toys_failed=failed,
    )
    return row, rows(fit=estimate.name, deviance=toys)


def _is_chi_squared(estimate: Estimate, counts: Array, freedom: int) -> bool:
    """Say whether Wilks' theorem holds: no parameter at a bound, and enough events.

    A count's deviance exceeds 1 by 1 / (6 nu) on average. Over many bins that adds up faster than the spread does.
    """
    likelihood = estimate.likelihood
    at_bound = not estimate.varied[likelihood.nuisances].all() or (estimate.low < estimate.high) != estimate.mu_varies
    if at_bound or (counts < ENOUGH_EVENTS).any():
        return False
    return bool(np.sum(1 / (6 * counts)) < 0.05 * sqrt(2 * freedom))


def _moments(estimate: Estimate, binning: Binning, is_count: Mask, freedom: int) -> tuple[float, float] | None:
    """Return the deviance's mean and standard deviation from each bin's own, or None if those are not good enough.

    A count's deviance d has a mean and a variance that differ from chi-squared's 1 and 2 when it expects few events.
    The fit absorbs the share h = (post-fit error)^2 / nu of a bin, so that

        mean = freedom + sum (1 - h) (E[d] - 1),   variance = 2 freedom + sum (1 - h) (Var[d] - 2).

    What h does to a few events is known only roughly, so it must change the mean by less than 0.1 sigma.
    """
    nu = np.maximum(binning.summing @ estimate.likelihood.expected(estimate.x), 1e-30)[is_count]
    absorbed = np.minimum(estimate.covariance.yield_errors(binning.summing)[is_count] ** 2 / nu, 1.0)
    extra, few, counts = np.array([1 / (6 * nu), 2 / (3 * nu)]), nu < 50, np.arange(120.0)[:, None]
    weights, d = np.exp(xlogy(counts, nu[few]) - nu[few] - gammaln(counts + 1)), 2 * kl_div(counts, nu[few])
    means = (weights * d).sum(axis=0)
    extra[:, few] = means - 1, (weights * (d - means) ** 2).sum(axis=0) - 2
    mean, variance = np.array([freedom, 2 * freedom]) + extra @ (1 - absorbed)
    is_known = min(mean, variance) > _MANY_BINS and absorbed @ np.abs(extra[0]) < 0.1 * sqrt(variance)
    return (float(mean), sqrt(variance)) if is_known else None


def _toys(
    analysis: Analysis, estimate: Estimate, deviance: float, settings: DiagnosticsSettings, bank: ToyBank
) -> tuple[Array, int]:
    """Return the deviances of toys from the fitted model. More are made until enough lie beyond the data's."""
    likelihood, of_toys = estimate.likelihood, analysis.toy_minimiser.likelihood
    purpose, measure = f"deviance {estimate.name}", partial(deviances, of_toys, Binning(of_toys))
    series = toys_about(analysis, estimate, settings, bank, purpose=purpose, low=estimate.low, measure=measure)
    count = least = toy_count(likelihood, settings)
    most = MOST_TOYS * least
    while True:
        toys = series.good(count)[:, 0]
        if count >= most or (toys >= deviance - _TIE).sum() >= least / 8:
            return toys, series.failed
        count = min(count + max(count // 2, CHUNK), most)
