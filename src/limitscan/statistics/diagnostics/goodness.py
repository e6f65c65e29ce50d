"""Goodness of fit: the deviance -2 log(L / L_saturated), where the saturated model expects just what was observed.

Baker and Cousins, Nucl. Instrum. Meth. 221 (1984) 437. The constraints count as measurements.
"""

from functools import partial
from math import nan, sqrt

import numpy as np
from scipy.special import chdtrc, kl_div

from limitscan.config.methods import DiagnosticsSettings
from limitscan.likelihood import arrays
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array
from limitscan.results import Columns
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.diagnostics.binning import Binning
from limitscan.statistics.diagnostics.fits import Estimate, Fits
from limitscan.statistics.diagnostics.table import rows, stacked
from limitscan.statistics.diagnostics.toys import CHUNK, toy_count, toys_about
from limitscan.statistics.toys.bank import ToyBank

ENOUGH_EVENTS = 10.0  # expected in every bin, for the chi-squared distribution
MOST_TOYS = 10  # times the setting `toys`, where the p-value is small
_EMPTY = 1e-6  # expected events: a bin with fewer, and none observed, says nothing
_TIE = 1e-6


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
    in_use = ~np.isnan(observed) & ((observed != 0) | (np.abs(expected) > _EMPTY) | (binning.sigmas > 0))
    is_free = np.isin(likelihood.parameters.constraint, (arrays.UNCONSTRAINED, arrays.UNIFORM)) & estimate.varied
    freedom = max(int(in_use.sum() - is_free.sum()) + estimate.covariance.n_flat, 0)

    calculator: str | None = settings.calculator
    if freedom == 0:
        calculator = None
    elif calculator == "auto":
        is_valid = not binning.is_unbinned[in_use].any() and _is_chi_squared(
            estimate, expected[in_use & (binning.sigmas == 0)], freedom
        )
        calculator = "asymptotic" if is_valid else "toys"
    p_value, p_error, toys, failed = nan, nan, np.zeros(0), 0
    if calculator == "asymptotic":
        p_value, p_error = chdtrc(freedom, deviance), 0.0
    elif calculator == "toys":
        toys, failed = _toys(analysis, estimate, deviance, settings, bank)
        # The data count as one more toy, so that the p-value is never 0.
        p_value = ((toys >= deviance - _TIE).sum() + 1) / (len(toys) + 1)
        p_error = sqrt(p_value * (1 - p_value) / len(toys))
    row = rows(
        fit=estimate.name,
        deviance=deviance,
        degrees_of_freedom=freedom,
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
