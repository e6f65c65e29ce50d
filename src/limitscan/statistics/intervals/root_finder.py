"""Finds the values of mu at which a smooth test starts to reject, from its values and slopes. It needs no range."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import exp, inf, log, sqrt
from typing import NamedTuple

from limitscan.errors import FitError
from limitscan.fitting.profile import Profile

_ACCURACY = 2e-5  # of a crossing, relative
_AGREEMENT = 5e-4  # of the height at a crossing, relative. A p-value of 5% is then within 0.3%
_MOST_STEPS, _MOST_SEARCHES = 100, 6
_NEARLY_ZERO = 1e-4  # of a grid's first value
_LEVEL = 2e-4  # a logarithmic slope this small, far out, means that the height has levelled off
_NOISE = 2e-3  # a height below this is what the fits' tolerance leaves of a flat profile


class Evaluation(NamedTuple):
    mu: float
    height: float
    slope: float

    @property
    def power(self) -> float:
        """d ln(height) / d ln(mu)."""
        return self.slope * self.mu / self.height if self.height > _NOISE else 0.0


class RootFinder:
    """A positive function of mu that rejects above a target, and what is known of it. It may rest on `profiles`.

    Heights such as sqrt(q) go nearly as a power of mu, so the search is Newton's in both logarithms, within a bracket.
    """

    def __init__(self, function: Callable[[float], tuple[float, float]], *profiles: Profile) -> None:
        self._function, self._profiles = function, profiles
        self._known: dict[float, Evaluation] = {}
        self._revision = self._revisions()

    def at(self, mu: float) -> Evaluation:
        if mu not in self._known:
            self._known[mu] = Evaluation(mu, *self._function(mu))
        return self._known[mu]

    def crossing(self, target: float, start: float, *, accepted: float = 0.0, rejected: float = inf) -> float:
        """Return the crossing between an accepted and a rejected mu: `inf` if the height never gets there.

        The height there is checked by fits from another start. If it is not the target the search goes on.
        """
        for attempt in range(_MOST_SEARCHES):
            found = self._search(target, start, accepted, rejected, _ACCURACY / 30**attempt)
            if not 1e-9 * start < found < inf:
                return found
            for profile in self._profiles:
                profile.checked(found)
            self._forget_stale()
            if abs(self.at(found).height / target - 1) < _AGREEMENT:
                return found
            # A jump between two fits: one of them may be in a minimum that is not the lowest.
            for point in sorted(self._known.values(), key=lambda point: abs(point.mu - found))[1:3]:
                for profile in self._profiles:
                    profile.checked(point.mu, profile.at(found).x)
                self._known.pop(point.mu)
            if attempt:  # a whole run of fits may be in the higher one
                for profile in self._profiles:
                    profile.follow_lowest()
                self._known, self._revision = {}, self._revisions()
        if rejected == inf and found > 30 * start and abs(self.at(found / 2).power) < 10 * _LEVEL:
            return inf  # the fits have lost a plateau, where they cancel a huge signal to the last digits
        raise FitError(f"the fits near μ = {found:.4g} disagree, so the limit cannot be confirmed")

    def rejected_ranges(self, target: float, grid: Sequence[float], least: float = 0.0) -> list[tuple[float, float]]:
        """Return every range in which the height is above `target`. The grid must resolve its turning points.

        Values of mu below `least` count as 0.
        """
        for _ in range(_MOST_SEARCHES):  # a lower minimum makes the brackets from the grid stale
            self._forget_stale()
            before = self._revisions()
            try:
                ranges = self._ranges(target, [max(_NEARLY_ZERO * grid[0], min(least, grid[0] / 2)), *grid])
            except FitError:
                if self._revisions() == before:
                    raise
            else:
                if self._revisions() == before:
                    return ranges
        raise FitError("the fits keep finding lower minima, so the limit cannot be confirmed")

    def _ranges(self, target: float, grid: Sequence[float]) -> list[tuple[float, float]]:
        points = [self.at(mu) for mu in grid]
        turns = [self._turn(left, right) for left, right in pairwise(points) if left.power * right.power < 0]
        points = sorted(points + turns)
        edges = [0.0] if points[0].height >= target else []
        for left, right in pairwise(points):
            if (left.height < target) != (right.height < target):
                inside, outside = (left, right) if left.height < target else (right, left)
                edges.append(self.crossing(target, sqrt(left.mu * right.mu), accepted=inside.mu, rejected=outside.mu))
        if points[-1].height < target:
            edges.append(self.crossing(target, 2 * grid[-1], accepted=grid[-1]))
        return [(low, high) for low, high in zip(edges[::2], [*edges[1::2], inf], strict=True) if low < inf]

    def _revisions(self) -> int:
        return sum(profile.revision for profile in self._profiles)

    def _forget_stale(self) -> None:
        if self._revision != self._revisions():
            self._known, self._revision = {}, self._revisions()

    def _search(self, target: float, start: float, accepted: float, rejected: float, accuracy: float) -> float:
        low, high = sorted((accepted, rejected))
        candidates = [point for point in self._known.values() if low < point.mu < high] or [self.at(start)]
        point = min(candidates, key=lambda point: abs(point.height - target))
        for _ in range(_MOST_STEPS):
            accepted, rejected = (point.mu, rejected) if point.height < target else (accepted, point.mu)
            low, high = sorted((accepted, rejected))
            step, error = self._step(point, target)
            mu = point.mu * exp(max(-2.0, min(step, 2.0)))
            if error < accuracy and abs(point.height - target) < target / 2 and low <= mu <= high:
                return mu
            if high - low < accuracy * low or high < 1e-9 * start:
                return (low + high) / 2
            is_level = point.mu > 1e3 * start and point.height > _NOISE and point.power < _LEVEL
            if high == inf and (is_level or point.mu > 1e9 * start):
                return inf
            if not low < mu < high:
                mu = 4 * low if high == inf else sqrt(low * high) if low else high / 4
            try:
                point = self.at(mu)
            except FitError:
                # Far along a plateau, a fit has to cancel a huge signal to the last digits.
                if point.power < 10 * _LEVEL and high == inf and point.mu > 30 * start:
                    return inf
                raise
        raise FitError("the search for the limit did not converge")

    def _turn(self, left: Evaluation, right: Evaluation) -> Evaluation:
        while right.mu - left.mu > _ACCURACY * left.mu:
            middle = self.at((left.mu + right.mu) / 2)
            left, right = (middle, right) if middle.slope * left.slope > 0 else (left, middle)
        return left

    def _step(self, point: Evaluation, target: float) -> tuple[float, float]:
        """Return the step in ln(mu) to the target, and its likely error. A neighbour gives the curvature."""
        power = point.power
        if power == 0:
            return 0.0, inf
        step = log(target / point.height) / power
        others = [other for other in self._known.values() if other.power * power > 0 and other.mu != point.mu]
        if not others:
            return step, step * step
        other = min(others, key=lambda other: abs(log(other.mu / point.mu)))
        distance = log(other.mu / point.mu)
        correction = (other.power / power - 1) / distance * step * step / 2
        if abs(correction) > abs(step) / 2:
            return step, abs(correction)
        return step - correction, (abs(correction) + 0.05 * step * step) * min(1.0, abs(distance) + abs(step))
