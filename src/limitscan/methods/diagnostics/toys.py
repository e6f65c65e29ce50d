"""Toys about one set of parameters, each with its best fit."""

from collections.abc import Callable
from hashlib import sha256
from math import inf

import numpy as np

from limitscan.calculators.bank import ToyBank
from limitscan.calculators.sampling import Sampling
from limitscan.config.methods import DiagnosticsSettings
from limitscan.errors import FitError
from limitscan.fitting.fitter import Fitter
from limitscan.fitting.profile import Profile
from limitscan.model.codec import digest
from limitscan.model.spec import Array

CHUNK = 50
_VERSION = 1  # part of every chunk's key: raise it when chunks change
_MOST_FAILED = 0.02
_TOLERANCE, _DISCRETE_TOLERANCE = 1e-4, 1e-9  # equal outcomes must tie


class FittedToys:
    """Data and auxiliary measurements drawn about the data vector `means`, of which `x` is the best fit.

    A row whose mean is NaN stays blinded. `measure` turns toys and their fits into one number each.
    `name` tells the series from every other of the same model and settings.
    """

    def __init__(
        self,
        fitter: Fitter,
        settings: DiagnosticsSettings,
        name: str,
        *,
        means: Array,
        x: Array,
        bounds: tuple[float, float],
        measure: Callable[[Array, Array], Array],
    ) -> None:
        self._fitter, self._means, self._x, self._bounds, self._measure = fitter, means, x, bounds, measure
        self._sampling = Sampling(fitter.likelihood, auxiliary=True)
        inputs = (_VERSION, digest(fitter.likelihood.model), name, settings.seed, settings.mu_min, settings.expected)
        self._key = sha256(repr(inputs).encode()).hexdigest()

    def first(self, count: int, bank: ToyBank, *, forecast: int) -> tuple[Array, int]:
        """Return the numbers of the first `count` toys but for those whose fit failed, and how many those are."""
        chunks = bank.chunks(self._key, self._chunk, -(-count // CHUNK), forecast=-(-forecast // CHUNK))
        numbers = np.vstack(chunks)[:count, 0]
        failed = int(np.isnan(numbers).sum())
        if failed > max(_MOST_FAILED * count, 2):
            raise FitError(f"{failed} of {count} toys could not be fitted")
        return numbers[~np.isnan(numbers)], failed

    def _chunk(self, index: int) -> Array:
        rng = np.random.default_rng([int(self._key, 16), index])
        data = self._sampling.draw(rng, np.nan_to_num(self._means), CHUNK)
        data[:, np.isnan(self._means)] = np.nan
        x = np.tile(self._fitter.fit(self._means, self._x, *self._bounds).x, (CHUNK, 1))
        tolerance = _DISCRETE_TOLERANCE if self._sampling.is_discrete else _TOLERANCE
        nll, _ = self._fitter.fit_many(data, x, *self._bounds, tolerance)
        if self._fitter.likelihood.mu_power != 1 and self._bounds[1] == inf:  # interference: several minima
            x = np.array([Profile(self._fitter, toy, self._x).best.x for toy in data])
        return np.where(np.isfinite(nll), self._measure(data, x), np.nan)[:, None]
