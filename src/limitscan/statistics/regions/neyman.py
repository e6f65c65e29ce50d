"""The Feldman-Cousins construction: the share of toys at a tested point whose q is at least that of the data.

Feldman and Cousins, physics/9711021, section V. Toys are drawn at the nuisance parameters that fit the data there, and
each one's best fit is sought over the whole space. That is their cost, so tested points that predict nearly the same
data share toys, with the weights P(toy | tested) / P(toy | drawn) (Berns, arXiv:2303.11290).
"""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from limitscan.config.methods import RegionSettings
from limitscan.fitting.objective import Bounds, Objective
from limitscan.model.codec import digest
from limitscan.model.spec import Array, Integers
from limitscan.statistics.calculators.ensemble import TIE
from limitscan.statistics.regions.space import Fixed, Member, Space
from limitscan.statistics.regions.surface import Node
from limitscan.statistics.toys.bank import ToyBank
from limitscan.statistics.toys.sampling import Sampling
from limitscan.statistics.toys.series import Toys

_CHUNK = 256
_NEAR, _MOST_SHARING = 0.6, 100  # in standard deviations, and in tested points
_REACH = 7.0  # standard deviations: no toy's best fit lies further from where it was drawn
_RIVALS = 3  # the members of the space in which a toy is fitted: those whose known predictions suit it best
_TOLERANCE = 1e-5
_MOST_TOYS, _GROWTH = 200_000, 6


class Tested(NamedTuple):
    fixed: Fixed
    truth: Node
    q: tuple[float, ...]  # of the observed and of the expected data, as far as there are such


def _fitted(member: Member, data: Array, x: Array, bounds: Bounds) -> Array:
    """Return -ln L of many data sets, each fitted from its row of `x`."""
    if member.is_settled_by(bounds):
        return member.likelihood.nll(data, x)
    member.minimiser.run(data.mean(axis=0), x[:1].copy(), bounds, 1e-2, careful=True)  # for its Hessian
    return Objective(member.minimiser, data[0]).minimise_toys(data, x, bounds, _TOLERANCE)[0]


class Construction:
    """`known` are fits all over the space, from which toys start. It keeps count of the toys."""

    def __init__(self, space: Space, known: Sequence[Node], settings: RegionSettings, bank: ToyBank) -> None:
        self._space, self._settings, self._bank = space, settings, bank
        self._sampling = Sampling(space.first.likelihood, auxiliary=True)
        self._known = sorted((node for node in known if node.nll < np.inf), key=lambda node: node.member)
        self._known_means, self._known_x = self._means(self._known), np.array([node.x for node in self._known])
        self._known_members = np.array([node.member for node in self._known])
        self._inputs = ([digest(model) for model in space.models], settings)
        self.fitted = self.failed = 0

    def p_values(self, tested: Sequence[Tested], purpose: str, *, is_even: bool) -> tuple[Array, Array]:
        """Return the p-values and their errors, by tested point and curve.

        Toys are added where p may be at a level's 1 - cl. If it `is_even`, every first p also gets the precision.
        """
        means, alphas = self._means([one.truth for one in tested]), 1 - np.array(self._settings.cl)
        sums, groups = np.zeros((len(tested), 2, 1 + len(tested[0].q))), self._groups(means)
        wanted, drawn = np.ones(len(tested)), np.zeros(len(tested))
        for round_ in range(100):
            # Each chunk serves those points of a group that want more.
            plan = [(group[0], group[wanted[group] > k]) for group in groups for k in range(ceil(wanted[group].max()))]
            if not plan:
                break
            for (_, served), tally in zip(plan, self._tallies(tested, means, plan, f"{purpose} {round_}"), strict=True):
                sums[served] += tally[:, :-1].reshape(len(served), 2, -1)
                drawn[served] += 1
            (weight, squared), (beyond, squared_beyond) = sums[:, :, :1].swapaxes(0, 1), sums[:, :, 1:].swapaxes(0, 1)
            p = beyond / weight
            error = (
                np.sqrt(np.maximum(squared_beyond * (1 - 2 * p) + squared * p * p, (squared / weight) ** 2)) / weight
            )
            allowed = np.maximum(np.minimum(alphas / 10, self._settings.precision), np.abs(p[..., None] - alphas) / 3)
            allowed = allowed.min(axis=2)
            allowed[:, 0] = np.minimum(allowed[:, 0], self._settings.precision if is_even else 1.0)
            factor = ((error / allowed) ** 2).max(axis=1)
            wanted = np.where(factor > 1, drawn * (np.minimum(1.1 * factor, _GROWTH) - 1), 0)
            wanted = np.minimum(wanted, _MOST_TOYS / _CHUNK - drawn).clip(0)
        return p, error

    def _means(self, nodes: Sequence[Node]) -> Array:
        return np.array([self._space.members[node.member].likelihood.asimov(node.x) for node in nodes])

    def _groups(self, means: Array) -> list[Integers]:
        """Return the tested points that share toys. These are drawn at the first of a group."""
        left, groups = np.arange(len(means)), []
        while len(left):
            others, centre = means[left], means[left[:1]]
            there = self._sampling.distances(others, centre)
            close = np.flatnonzero(there < _NEAR)
            back = self._sampling.distances(np.repeat(centre, len(close), axis=0), others[close])
            close = close[back < _NEAR][:_MOST_SHARING]
            groups.append(left[close])
            left = np.delete(left, close)
        return groups

    def _tallies(
        self, tested: Sequence[Tested], means: Array, plan: list[tuple[int, Integers]], purpose: str
    ) -> list[Array]:
        def tally(rng: np.random.Generator, index: int) -> Array:
            """Return by point the sums of w and of w², over all toys and those beyond each q, and the failures."""
            centre, served = plan[index]
            data = self._sampling.draw(rng, means[centre], _CHUNK)
            nll = np.array([self._conditional(tested[k], data) for k in served])
            q = 2 * (nll - np.fmin(self._best(data, means[centre]), np.fmin.reduce(nll)))
            log_p = self._sampling.log_ratios(data, means[served], means[centre])
            weights = np.where(np.isfinite(q), np.exp(log_p.T), 0.0)
            levels = np.array([(-np.inf, *tested[k].q) for k in served])
            beyond = (q[:, None, :] >= levels[:, :, None] - TIE) * weights[:, None, :]
            return np.column_stack([beyond.sum(2), (beyond * weights[:, None, :]).sum(2), (~np.isfinite(q)).sum(1)])

        inputs = (*self._inputs, [(int(centre), served.tolist()) for centre, served in plan])
        toys = Toys(tally, self._bank, size=_CHUNK, seed=self._settings.seed, purpose=purpose, inputs=inputs)
        tallies = toys.tallies(len(plan))
        self.fitted, self.failed = self.fitted + toys.fitted, self.failed + toys.failed
        return tallies

    def _conditional(self, tested: Tested, data: Array) -> Array:
        member = self._space.members[tested.truth.member]
        return _fitted(member, data, np.tile(tested.truth.x, (len(data), 1)), member.bounds(tested.fixed))

    def _best(self, data: Array, centre: Array) -> Array:
        """Return each toy's lowest -ln L, from the known fits whose predictions are closest to it."""
        near = np.flatnonzero(self._sampling.distances(self._known_means, centre) < _REACH)
        scores, members = self._sampling.log_ratios(data, self._known_means[near], centre), self._known_members[near]
        present, firsts = np.unique(members, return_index=True)
        by_member = np.maximum.reduceat(scores, firsts, axis=1)
        rivals = min(_RIVALS, len(present))
        is_rival = by_member >= np.partition(by_member, -rivals, axis=1)[:, -rivals, None]
        is_rival &= np.cumsum(is_rival, axis=1) <= 2 * rivals  # without a signal, all members are alike
        best, ends = np.full(len(data), np.inf), [*firsts[1:], len(near)]
        for k in np.flatnonzero(is_rival.any(axis=0)):
            toys = np.flatnonzero(is_rival[:, k])
            starts = self._known_x[near[firsts[k] + scores[toys, firsts[k] : ends[k]].argmax(axis=1)]]
            best[toys] = np.fmin(best[toys], _fitted(self._space.members[present[k]], data[toys], starts, {}))
        return np.where(best < np.inf, best, np.nan)
