"""Toys without signal that every point of a scan sees, drawn from one fit to all the data that the points share.

With many events a toy's √q0 is linear in its data, and needs no fit.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from limitscan.config.methods import TIES_KEPT, CalculatorSettings
from limitscan.model.spec import Array, Model
from limitscan.model.spectra import Shared
from limitscan.statistics.asimov import Analysis, observed_q0
from limitscan.statistics.calculators.ensemble import TIE
from limitscan.statistics.calculators.profile_fits import fit_toys
from limitscan.statistics.calculators.selector import takes_formulae
from limitscan.statistics.calculators.validity import as_one_count
from limitscan.statistics.toys.sampling import Sampling, constrained
from limitscan.statistics.toys.series import MOST_FAILED

LEVELS = np.arange(0.5, 4.1, 0.5)  # of √q0, at which upcrossings are counted
_FITTED_CHUNK, _LINEAR_CHUNK = 200, 2000
_TOLERANCE = 1e-3


class ScanPoint(NamedTuple):
    """What is kept of one point. Its √q0 is about `slopes` times the data's deviations from their means."""

    position: int
    q0: float
    slopes: Array  # by the point's own rows
    auxiliary_slopes: dict[str, float]  # by parameter, for each standard deviation
    analysis: Analysis | None  # only if its toys are to be fitted


def _point(position: int, analysis: Analysis, calculator: str) -> ScanPoint:
    likelihood, null = analysis.likelihood, analysis.postfit
    # The way that the best fit at a small mu moves the means: the part of the signal that nothing can mimic.
    moved = likelihood.asimov(null.at(likelihood.unit).x)
    deviations = Sampling(likelihood, auxiliary=True).deviations((null.data + moved) / 2)
    pulls = np.divide(moved - null.data, deviations, out=np.zeros(len(moved)), where=deviations > 0)
    rows = slice(likelihood.n_rows)
    slopes = np.divide(pulls, deviations, out=np.zeros(len(moved)), where=deviations > 0)[rows]
    auxiliary = {likelihood.names[slot]: pull for slot, pull in enumerate(pulls[rows.stop :].tolist()) if pull}
    is_linear = takes_formulae(analysis, "auto" if calculator == "exact" else calculator, "lower")
    return ScanPoint(position, observed_q0(analysis.data), slopes, auxiliary, None if is_linear else analysis)


def _summary(roots: Array) -> Array:
    """Return each toy's highest q0 and its upcrossings of LEVELS, from √q0 by point. A few failed fits count as 0."""
    has_failed, roots = np.isnan(roots).mean(axis=1) > MOST_FAILED, np.maximum(np.nan_to_num(roots), 0)
    upcrossings = [(above[:, 1:] & ~above[:, :-1]).sum(axis=1) for above in (roots > level for level in LEVELS)]
    return np.column_stack([np.where(has_failed, np.nan, roots.max(axis=1) ** 2), *upcrossings])


class WholeScan:
    """Makes chunks of toys for the `points`: those of the models that have a signal."""

    def __init__(self, models: Sequence[Model], shared: Shared, settings: CalculatorSettings) -> None:
        self._shared, self._whole, self._convention = shared, Analysis(shared.whole), settings.convention
        analyses = enumerate(map(Analysis, models))
        self.points = [_point(k, own, settings.calculator) for k, own in analyses if own.likelihood.has_signal]
        self.fitted = [point.analysis for point in self.points if point.analysis]
        self.size = _FITTED_CHUNK if self.fitted else _LINEAR_CHUNK
        self._is_hybrid = len(self.fitted) == len(self.points) and self._convention == "hybrid"

    def chunk(self, rng: np.random.Generator) -> Array:
        """Return the `_summary` of one chunk."""
        if not self.fitted:
            return _summary(rng.standard_normal((self.size, self._factor.shape[1])) @ self._factor.T)
        whole = self._whole.likelihood
        data = Sampling(whole, auxiliary=not self._is_hybrid).toys(rng, self._whole.data.at(0.0).x, self.size)
        auxiliary = dict(zip(whole.names, data[:, whole.n_rows :].T, strict=True))
        roots = self._linear_roots(rng, data)
        for column, point in enumerate(self.points):
            if point.analysis:
                roots[:, column] = np.sqrt(self._fitted_q0(point.position, point.analysis, data, auxiliary, rng))
        return _summary(roots)

    @cached_property
    def _deviations(self) -> Array:
        return Sampling(self._whole.likelihood, auxiliary=True).deviations(self._whole.postfit.data)

    @cached_property
    def _directions(self) -> Array:
        """For each point, the unit vector along which the standardised data raise its √q0.

        The entries are those of the whole's data, and then the auxiliary measurements that only signals have.
        """
        whole = self._whole.likelihood
        extra = sorted({name for point in self.points for name in point.auxiliary_slopes} - set(whole.names))
        directions = np.array(
            [
                np.append(
                    self._shared.cells(point.position, point.slopes) * self._deviations[: whole.n_rows],
                    [point.auxiliary_slopes.get(name, 0.0) for name in (*whole.names, *extra)],
                )
                for point in self.points
            ]
        )
        return directions / np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-300)

    @cached_property
    def _factor(self) -> Array:
        """A matrix with few columns that gives independent normal numbers the correlation of the points' √q0."""
        if self._directions.shape[1] <= len(self.points):
            return self._directions
        # Unlike eigenvectors, a Cholesky factor is the same on every processor.
        correlation = self._directions @ self._directions.T
        return np.linalg.cholesky(correlation + 1e-9 * np.eye(len(correlation))).astype(float)

    def _linear_roots(self, rng: np.random.Generator, data: Array) -> Array:
        pulls = rng.standard_normal((len(data), self._directions.shape[1]))
        drawn = np.flatnonzero(self._deviations)
        pulls[:, drawn] = (data - self._whole.postfit.data)[:, drawn] / self._deviations[drawn]
        return pulls @ self._directions.T

    def _fitted_q0(
        self, position: int, analysis: Analysis, data: Array, auxiliary: dict[str, Array], rng: np.random.Generator
    ) -> Array:
        """Return one point's q0. It adds to `auxiliary` the measurements that no earlier point had."""
        likelihood, guide = analysis.likelihood, analysis.postfit

        def q0(toys: Array) -> Array:
            return np.maximum(2 * fit_toys(guide, toys, "two_sided", np.zeros(0), _TOLERANCE).at_zero, 0)

        counts = np.tile(likelihood.observed, (len(data), 1))
        counts[:, : likelihood.n_rows] = self._shared.rows(position, data)
        own, slots = counts.copy(), [] if self._is_hybrid else np.flatnonzero(constrained(likelihood)).tolist()
        if any(likelihood.names[slot] not in auxiliary for slot in slots):
            fresh = Sampling(likelihood, auxiliary=True).draw(rng, guide.data, len(data))[:, likelihood.n_rows :]
            auxiliary.update(dict(zip(likelihood.names, fresh.T, strict=True)) | auxiliary)
        for slot in slots:
            own[:, likelihood.n_rows + slot] = auxiliary[likelihood.names[slot]]
        if not (slots and self._convention == TIES_KEPT and as_one_count(likelihood)):
            return q0(own)
        # A toy that ties with some point's data, but for its auxiliary measurements, counts as at least as extreme.
        drawn, undrawn = q0(own), q0(counts)
        ties = (np.abs(undrawn[:, None] - [point.q0 for point in self.points]) < TIE).any(axis=1)
        return np.where(ties, np.maximum(drawn, undrawn), drawn)
