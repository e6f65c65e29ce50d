"""Signal injection: whether fits give back a signal that is put into expected data and into toys."""

import numpy as np
from scipy.special import ndtr

from limitscan.config.methods import DiagnosticsSettings
from limitscan.results import Columns
from limitscan.statistics.diagnostics.fits import Fits
from limitscan.statistics.diagnostics.goodness import ENOUGH_EVENTS
from limitscan.statistics.diagnostics.refits import is_large
from limitscan.statistics.diagnostics.table import rows, stacked
from limitscan.statistics.diagnostics.toys import toy_count, toys_about
from limitscan.statistics.toys.bank import ToyBank

MULTIPLES = (0.0, 0.5, 1.0, 2.0)  # of the expected limit


def injection(fits: Fits, settings: DiagnosticsSettings, bank: ToyBank) -> dict[str, Columns]:
    if fits.asimov is None:
        return {}
    signals = settings.inject or [multiple * fits.typical_mu for multiple in MULTIPLES]
    return {"injection": stacked(_recovered(fits, mu, settings, bank) for mu in sorted(set(signals)))}


def _recovered(fits: Fits, mu: float, settings: DiagnosticsSettings, bank: ToyBank) -> Columns:
    likelihood, estimate = fits.likelihood, fits.injected(mu)
    low, high = estimate.interval()
    quantiles, count, failed = np.full(3, np.nan), 0, 0
    if settings.calculator == "toys" or (settings.calculator == "auto" and not is_large(likelihood)):
        # With few events a negative mu soon expects negative counts. A bound at 0 moves no quantile above it.
        is_counted = (likelihood.signal != 0) & (likelihood.rows.sigma == 0)
        lowest = estimate.low if (likelihood.background[is_counted] >= ENOUGH_EVENTS).all() else 0.0
        series = toys_about(
            fits.analysis,
            estimate,
            settings,
            bank,
            purpose=f"injection {mu:.6g}",
            low=lowest,
            measure=lambda _, x: x[:, likelihood.mu_index],
        )
        quantiles = np.quantile(series.good(count := toy_count(likelihood, settings)), ndtr([-1, 0, 1]))
        failed = series.failed
    return rows(
        injected=mu,
        mu_hat=estimate.mu,
        mu_hat_low=low,
        mu_hat_high=high,
        **dict(zip(("toys_low", "toys_median", "toys_high"), quantiles, strict=True)),
        toys_fitted=count,
        toys_failed=failed,
    )
