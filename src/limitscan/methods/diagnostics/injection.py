"""Signal injection: whether fits give back a signal that is put into expected data and into toys."""

from math import inf

import numpy as np
from scipy.special import ndtr

from limitscan.config.methods import DiagnosticsSettings
from limitscan.methods.diagnostics.fits import Fits
from limitscan.methods.diagnostics.goodness import ENOUGH_EVENTS
from limitscan.methods.diagnostics.table import rows, stacked
from limitscan.methods.diagnostics.toys import FittedToys, is_large, toy_count
from limitscan.results import Columns
from limitscan.statistics.toys.bank import ToyBank

MULTIPLES = (0.0, 0.5, 1.0, 2.0)  # of the expected limit


def injection(fits: Fits, settings: DiagnosticsSettings, bank: ToyBank) -> dict[str, Columns]:
    if fits.asimov is None:
        return {}
    signals = settings.inject or [multiple * fits.typical_mu for multiple in MULTIPLES]
    return {"injection": stacked(_recovered(fits, mu, settings, bank) for mu in sorted(set(signals)))}


def _recovered(fits: Fits, mu: float, settings: DiagnosticsSettings, bank: ToyBank) -> Columns:
    likelihood, estimate = fits.likelihood, fits.injected(mu)
    low, high = estimate.mu_interval()
    quantiles, count, failed = np.full(3, np.nan), 0, 0
    if settings.calculator == "toys" or (settings.calculator == "auto" and not is_large(likelihood)):
        # With few events a negative strength soon expects negative counts. A bound at 0 moves no quantile above it.
        is_counted = (likelihood.signal != 0) & (likelihood.rows.sigma == 0)
        lowest = estimate.low if (likelihood.background[is_counted] >= ENOUGH_EVENTS).all() else 0.0
        series = FittedToys(
            fits.analysis,
            settings,
            f"injection {mu:.6g}",
            means=estimate.data,
            x=estimate.x,
            bounds=(lowest, inf),
            measure=lambda _, x: x[:, likelihood.mu_index] ** likelihood.mu_power,
        )
        fitted, failed = series.first(count := toy_count(likelihood, settings), bank)
        quantiles = np.quantile(fitted, ndtr([-1, 0, 1]))
    return rows(
        injected=mu,
        mu_hat=estimate.mu,
        mu_hat_low=low,
        mu_hat_high=high,
        **dict(zip(("toys_low", "toys_median", "toys_high"), quantiles, strict=True)),
        toys_fitted=count,
        toys_failed=failed,
    )
