"""Toys about one fit, each with its own best fit."""

from collections.abc import Callable

import numpy as np

from limitscan.config.methods import DiagnosticsSettings
from limitscan.fitting.objective import Minimiser, Objective
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.codec import digest
from limitscan.model.rows import event_rows
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.diagnostics.fits import Estimate
from limitscan.statistics.diagnostics.refits import is_large
from limitscan.statistics.toys.bank import ToyBank
from limitscan.statistics.toys.sampling import Sampling
from limitscan.statistics.toys.series import Toys

CHUNK = 50
_TOLERANCE = 1e-8  # equal toys must tie


def toy_count(likelihood: Likelihood, settings: DiagnosticsSettings) -> int:
    return settings.toys or (CHUNK if is_large(likelihood) else 4 * CHUNK)


def toys_about(
    analysis: Analysis,
    estimate: Estimate,
    settings: DiagnosticsSettings,
    bank: ToyBank,
    *,
    purpose: str,
    low: float,
    measure: Callable[[Array, Array], Array],
) -> Toys:
    """Return toys that `measure` turns, with their fits, into one number each. Blinded rows stay so."""
    likelihood, minimiser = analysis.likelihood, Minimiser(analysis.toy_minimiser.likelihood)
    means = np.delete(
        np.where(np.isnan(estimate.data), np.nan, likelihood.asimov(estimate.x)), event_rows(likelihood.model)
    )
    sampling, bounds = Sampling(minimiser.likelihood, auxiliary=True), {likelihood.mu_index: (low, estimate.high)}

    def chunk(rng: np.random.Generator) -> Array:
        data, average = sampling.draw(rng, np.nan_to_num(means), CHUNK) + 0 * means, Objective(minimiser, means)
        x = np.tile(average.minimise(estimate.x, bounds).x, (CHUNK, 1))
        nll, _ = average.minimise_toys(data, x, bounds, _TOLERANCE)
        return (measure(data, x) + 0 * nll)[:, None]

    inputs = (digest(likelihood.model), settings.mu_min, settings.expected, settings.asimov)
    return Toys(chunk, bank, size=CHUNK, seed=settings.seed, purpose=purpose, inputs=inputs)
