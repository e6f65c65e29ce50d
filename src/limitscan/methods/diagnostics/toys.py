"""Toys about one set of parameters, each with its best fit."""

from collections.abc import Callable
from hashlib import sha256
from math import inf

import numpy as np

from limitscan.calculators.curves import DISCRETE_TOLERANCE, MOST_FAILED
from limitscan.calculators.sampling import Sampling
from limitscan.config.methods import DiagnosticsSettings
from limitscan.errors import FitError
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.codec import digest
from limitscan.model.rows import event_rows
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.toys.bank import ToyBank

CHUNK = 50
_VERSION = 1  # part of every chunk's key: raise it when chunks change
_TOLERANCE = 1e-4
_LARGE = 1000  # nuisance parameters


def is_large(likelihood: Likelihood) -> bool:
    """Say whether toys would cost far more than everything else."""
    return len(likelihood.nuisances) > _LARGE


def toy_count(likelihood: Likelihood, settings: DiagnosticsSettings) -> int:
    return settings.toys or (CHUNK if is_large(likelihood) else 4 * CHUNK)


class FittedToys:
    """Data and auxiliary measurements drawn about the data vector `means`, of which `x` is the best fit.

    A row whose mean is NaN stays blinded. `measure` turns toys and their fits into one number each;
    it gets them as `Analysis.toy_fitter` has them.
    `name` tells the series from every other of the same model and settings.
    """

    def __init__(
        self,
        analysis: Analysis,
        settings: DiagnosticsSettings,
        name: str,
        *,
        means: Array,
        x: Array,
        bounds: tuple[float, float],
        measure: Callable[[Array, Array], Array],
    ) -> None:
        model = analysis.likelihood.model
        self._fitter, self._x, self._bounds, self._measure = analysis.toy_fitter, x, bounds, measure
        self._means = np.delete(means, event_rows(model))
        self._sampling = Sampling(self._fitter.likelihood, auxiliary=True)
        inputs = (_VERSION, digest(model), name, settings.seed, settings.mu_min, settings.expected)
        self._key = sha256(repr(inputs).encode()).hexdigest()

    def first(self, count: int, bank: ToyBank) -> tuple[Array, int]:
        """Return the numbers of the first `count` toys but for those whose fit failed, and how many those are."""
        n_chunks = -(-count // CHUNK)
        numbers = np.vstack(bank.chunks(self._key, self._chunk, n_chunks, forecast=n_chunks))[:count, 0]
        failed = int(np.isnan(numbers).sum())
        if failed > max(MOST_FAILED * count, 2):
            raise FitError(f"{failed} of {count} toys could not be fitted")
        return numbers[~np.isnan(numbers)], failed

    def _chunk(self, index: int) -> Array:
        rng = np.random.default_rng([int(self._key, 16), index])
        data = self._sampling.draw(rng, np.nan_to_num(self._means), CHUNK)
        data[:, np.isnan(self._means)] = np.nan
        tolerance = DISCRETE_TOLERANCE if self._sampling.is_discrete else _TOLERANCE
        lowest, best = np.full(CHUNK, np.inf), np.tile(self._x, (CHUNK, 1))
        for start in self._starts():
            x = np.tile(self._fitter.fit(self._means, *start).x, (CHUNK, 1))
            nll, _ = self._fitter.fit_many(data, x, *self._bounds, tolerance)
            is_lower = nll < lowest - _TOLERANCE
            lowest[is_lower], best[is_lower] = nll[is_lower], x[is_lower]
        return np.where(lowest < inf, self._measure(data, best), np.nan)[:, None]

    def _starts(self) -> list[tuple[Array, float, float]]:
        """Return the fits of the means that toys start from. With interference, each may lead to another minimum."""
        likelihood, starts = self._fitter.likelihood, [(self._x, *self._bounds)]
        if likelihood.mu_power != 1 and self._bounds[1] == inf:
            starts += [(self._x, strength, strength) for strength in likelihood.scan_grid()[::8].tolist()]
        return starts
