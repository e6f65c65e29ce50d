"""Points whose weighted sum integrates a likelihood over its nuisance parameters, up to a common factor.

In one or two dimensions they are a lattice. In more they come from Markov chains: real likelihoods have curved ridges
whose mass importance sampling from a Gaussian misses, while its error looks small.
"""

from collections.abc import Iterator
from math import exp, sqrt
from typing import NamedTuple

import numpy as np

from limitscan.model.spec import Array
from limitscan.statistics.bayes.marginal import Standardised

MOST_ON_LATTICE = 2  # dimensions
_LATTICE_REACH = 2.7  # its points lie at 1.5 sinh(t) for |t| up to this
_TEAMS, _GROUPS = 8, 16  # independent teams of chains, each with an earlier and a later group of points
_CHAINS, _FIRST_STEPS, _ACCEPTANCE = 128, 24, 0.3
_MOST_STEPS_AT_1_PERCENT = 1600
_MOST_MEMORY = 0.3  # the correlation between the start and the end of a run whose error can be believed

# The groups that each estimate uses: all, all but each team, the earlier ones, and the later ones.
ESTIMATES = np.vstack([np.ones(_GROUPS), np.tile(1 - np.eye(_TEAMS), 2), np.eye(2).repeat(_TEAMS, axis=1)])


class Points(NamedTuple):
    """Points in the coordinates of `Standardised`, group after group."""

    positions: Array
    log_weights: Array

    def thinned(self) -> "Points":
        """Return enough of the points for a value without an error: two lattices, or half of the chains."""
        kept = np.s_[: len(self.positions) // _TEAMS] if self.positions.shape[1] <= MOST_ON_LATTICE else np.s_[::2]
        return Points(self.positions[kept], self.log_weights[kept])


def log_integrals(likelihood: Standardised, points: Points) -> Array:
    """Return the `ESTIMATES` of the log of the integral."""
    terms = (likelihood.log(points.positions) + points.log_weights).reshape(_GROUPS, -1)
    return terms.max() + np.log(ESTIMATES @ np.exp(terms - terms.max()).sum(axis=1) + 1e-300)


def error_of(estimates: Array) -> float:
    """Return the error of `estimates[0]`: by the jackknife, or by its drift if the chains have not settled."""
    return max(float(np.std(estimates[1:-2])) * sqrt(_TEAMS - 1), abs(float(estimates[-1] - estimates[-2])) / 2)


def _lattices(dimensions: int, rng: np.random.Generator) -> Iterator[Points]:
    """Yield lattices that are densest at the centre. Each group is the same one, shifted at random."""
    for side in (16, 48, 160) if dimensions == 1 else (8, 20, 48):
        lattice = np.indices((side,) * dimensions).reshape(dimensions, -1).T
        shifted = lattice + rng.random((_GROUPS, 1, dimensions))
        t = (2 * shifted.reshape(-1, dimensions) / side - 1) * _LATTICE_REACH
        yield Points(1.5 * np.sinh(t), np.log(np.cosh(t)).sum(axis=1))


class _Chains:
    """Metropolis chains whose steps leave a Gaussian as it is (Crank-Nicolson), and so stay long in many dimensions."""

    def __init__(self, likelihood: Standardised, dimensions: int, rng: np.random.Generator) -> None:
        self._likelihood, self._rng, self._length = likelihood, rng, 1.0
        self._centre, self._axes = np.zeros(dimensions), np.eye(dimensions)  # of the Gaussian
        self.have_mixed = False
        self._z = rng.standard_normal((_CHAINS, dimensions))
        self._log = np.maximum(likelihood.log(self._z), -1e300)

    def run(self, steps: int, kept: int) -> Points:
        """Take the steps, and return the chains' positions at `kept` even intervals."""
        rng, length, accepted, positions, logs = self._rng, self._length, 0.0, [], []
        white = np.linalg.solve(self._axes.T, (self._z - self._centre).T).T
        before = self._log + (white**2).sum(axis=1) / 2
        for step in range(1, steps + 1):
            # Some short steps free the chains that are stuck on a narrow ridge.
            lengths = length * np.where(rng.random((_CHAINS, 1)) < 0.25, 0.4, 1.0)
            moved = np.sqrt(1 - lengths**2) * white + lengths * rng.standard_normal(white.shape)
            z = self._centre + moved @ self._axes
            log = self._likelihood.log(z)
            gain = log - self._log + ((moved**2).sum(axis=1) - (white**2).sum(axis=1)) / 2
            taken = gain > -rng.exponential(size=_CHAINS)
            white[taken], self._z[taken], self._log[taken] = moved[taken], z[taken], log[taken]
            accepted += taken.mean() / steps
            if step % (steps // kept) == 0:
                positions.append(self._z.copy())
                logs.append(self._log.copy())
        self._length = min(length * exp(3 * (accepted - _ACCEPTANCE)), 1.0)
        # The chains that the Gaussian describes worst are the slowest to move on.
        after = self._log + (white**2).sum(axis=1) / 2
        self.have_mixed = np.corrcoef(np.clip([before, after] - np.median(after), -30, 30))[0, 1] < _MOST_MEMORY

        def by_group(values: Array) -> Array:
            halves = values.reshape(2, kept // 2, _TEAMS, -1, *values.shape[2:])
            return halves.swapaxes(1, 2).reshape(-1, *values.shape[2:])

        return Points(by_group(np.array(positions)), np.where((own := by_group(np.array(logs))) > -1e6, -own, -np.inf))

    def learn(self, positions: Array, independent: float) -> None:
        """Move the Gaussian towards some positions, of which about `independent` count."""
        trust = independent / (independent + 2 * positions.shape[1])
        covariance = trust * np.cov(positions.T) + (1 - trust) * self._axes.T @ self._axes
        self._centre += sqrt(trust) * (positions.mean(axis=0) - self._centre)
        self._axes = np.linalg.cholesky(covariance).T


def finer_points(
    likelihood: Standardised, dimensions: int, precision: float, rng: np.random.Generator
) -> Iterator[Points]:
    """Yield ever better sets of points, up to a cap that grows as the `precision` wanted gets finer."""
    if dimensions <= MOST_ON_LATTICE:
        yield from _lattices(dimensions, rng)
        return
    most = _MOST_STEPS_AT_1_PERCENT * np.clip((0.01 / precision) ** 2, 0.1, 30) * min((200 / dimensions) ** 2, 1)
    chains, steps = _Chains(likelihood, dimensions, rng), _FIRST_STEPS * (4 if len(likelihood.modes) > 4 else 1)
    chains.run(steps, 2)  # many modes make a shape that is far from the Gaussian which the chains start from
    while True:
        points = chains.run(steps, int(np.clip(steps // 12, 8, 32 * max(1, steps // 1536))))
        if chains.have_mixed or 2 * steps > most:
            yield points
        if 2 * steps > most:
            return
        chains.learn(points.positions, _CHAINS * (1 + steps / 50))
        chains.run(steps // 2, 2)
        steps *= 2
