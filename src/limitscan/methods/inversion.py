"""Finds the strengths at which a smooth test starts to reject, from its values and slopes. There is no range to set."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import exp, inf, log, sqrt
from typing import NamedTuple

from limitscan.errors import FitError
from limitscan.fitting.fitter import Fit
from limitscan.fitting.profile import Profile

_ACCURACY = 2e-5  # of a crossing, relative
_MOST_STEPS = 100
_LEVEL = 2e-4  # a logarithmic slope this small, far out, means that the height has levelled off


class Probe(NamedTuple):
    strength: float
    height: float
    slope: float


class Height:
    """A positive function of the strength that rejects above a target, and the points that are known of it.

    Heights such as sqrt(q) go nearly as a power of the strength, so the search is Newton's in both logarithms.
    """

    def __init__(self, function: Callable[[float], tuple[float, float]]) -> None:
        self._function = function
        self._known: dict[float, Probe] = {}

    def at(self, strength: float) -> Probe:
        if strength not in self._known:
            self._known[strength] = Probe(strength, *self._function(strength))
        return self._known[strength]

    def crossing(self, target: float, start: float, *, accepted: float = 0.0, rejected: float = inf) -> float:
        """Return the crossing between an accepted and a rejected strength: `inf` if the height never gets there."""
        low, high = sorted((accepted, rejected))
        candidates = [point for point in self._known.values() if low < point.strength < high] or [self.at(start)]
        point = min(candidates, key=lambda point: abs(point.height - target))
        for _ in range(_MOST_STEPS):
            accepted, rejected = (point.strength, rejected) if point.height < target else (accepted, point.strength)
            low, high = sorted((accepted, rejected))
            step, error = self._step(point, target)
            strength = point.strength * exp(max(-2.0, min(step, 2.0)))
            if error < _ACCURACY and low * (1 - _ACCURACY) <= strength <= high * (1 + _ACCURACY):
                return strength
            if high - low < _ACCURACY * low or high < 1e-9 * start:
                return (low + high) / 2
            if high == inf and self._has_levelled_off(point, start):
                return inf
            if not low < strength < high:
                strength = 4 * low if high == inf else sqrt(low * high) if low else high / 4
            try:
                point = self.at(strength)
            except FitError:
                # Far along a plateau, a fit has to cancel a huge signal to the last digits.
                if high == inf and point.strength > 30 * start and _power(point) < 10 * _LEVEL:
                    return inf
                raise
        raise FitError("the search for the limit did not converge")

    def rejected_ranges(self, target: float, grid: Sequence[float]) -> list[tuple[float, float]]:
        """Return every range in which the height is above `target`. The grid must resolve its turning points."""
        points = [self.at(strength) for strength in grid]
        turns = [self._turn(left, right) for left, right in pairwise(points) if left.slope * right.slope < 0]
        points = sorted(points + turns)
        edges = [self.crossing(target, grid[0] / 2, rejected=grid[0])] if points[0].height >= target else []
        edges = [edge * (edge > _ACCURACY * grid[0]) for edge in edges]  # where even 0 is rejected
        for left, right in pairwise(points):
            if (left.height < target) != (right.height < target):
                inside, outside = (left, right) if left.height < target else (right, left)
                middle = sqrt(left.strength * right.strength)
                edges.append(self.crossing(target, middle, accepted=inside.strength, rejected=outside.strength))
        if points[-1].height < target:
            edges.append(self.crossing(target, 2 * grid[-1], accepted=grid[-1]))
        return [(low, high) for low, high in zip(edges[::2], [*edges[1::2], inf], strict=True) if low < inf]

    def _turn(self, left: Probe, right: Probe) -> Probe:
        while right.strength - left.strength > _ACCURACY * left.strength:
            middle = self.at((left.strength + right.strength) / 2)
            left, right = (middle, right) if middle.slope * left.slope > 0 else (left, middle)
        return left

    def _step(self, point: Probe, target: float) -> tuple[float, float]:
        """Return the step in log(strength) to the target, and its likely error. A neighbour gives the curvature."""
        power = _power(point)
        if power == 0:
            return 0.0, inf
        step = log(target / point.height) / power
        others = [other for other in self._known.values() if other is not point and _power(other) * power > 0]
        if not others:
            return step, step * step
        other = min(others, key=lambda other: abs(log(other.strength / point.strength)))
        distance = log(other.strength / point.strength)
        correction = (_power(other) / power - 1) / distance * step * step / 2
        if abs(correction) > abs(step) / 2:
            return step, abs(correction)
        return step - correction, (abs(correction) + 0.05 * step * step) * min(1.0, abs(distance) + abs(step))

    def _has_levelled_off(self, point: Probe, start: float) -> bool:
        return point.strength > 1e9 * start or (point.strength > 1e3 * start and _power(point) < _LEVEL)


def one_sigma_distance(profile: Profile, best: Fit, side: int, within: float = inf) -> float:
    """Return how far above (`side` = 1) or below (-1) a fit -2 log L has risen by 1. It does so `within` this."""

    def height(distance: float) -> tuple[float, float]:
        fit = profile.at(best.strength + side * distance)
        root = sqrt(max(2 * (fit.nll - best.nll), 0.0))
        return root, side * fit.slope / root if root else 0.0

    unit = profile.likelihood.unit
    start = min(max(best.curvature**-0.5, unit / 2), 30 * unit + abs(best.strength), 0.9 * within)
    return Height(height).crossing(1.0, start, rejected=within)


def _power(point: Probe) -> float:
    return point.slope * point.strength / point.height if point.height > 0 else 0.0
