"""q along one dimension, with the others profiled, and the separate intervals in which a test accepts it."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from math import inf, sqrt

import numpy as np

from limitscan.model.spec import Array
from limitscan.statistics.intervals.interval import Ranges
from limitscan.statistics.regions.surface import Node, Surface, sigmas

_STEPS = (0.5, 1.0, 1.5, 2.0, 2.7, 3.5)  # in standard deviations from a minimum; further ones grow by a factor
_GROWTH = 1.4
_HOPELESS = 400.0  # a q beyond which an open range is followed no further
_FARTHEST = 1e6  # typical steps
_ACCURACY = 3e-4  # of √q at an interval's end
_MOST_REFINEMENTS = 25


class ProfileScan:
    """The fits along dimension `k`. They resolve every valley below the q `highest`."""

    def __init__(self, surface: Surface, k: int, highest: float) -> None:
        self.surface, self.k, self._ends = surface, k, surface.space.ends(k)
        self._nodes: dict[float, Node] = {}
        self.values: list[float] = []
        self.is_axis = k in surface.space.first.place
        for value in surface.space.axis_values(k) if self.is_axis else ():
            self.at(value)
        seen: list[Node] = []
        while not self.is_axis and (new := [v for v in self._valleys(highest) if not any(v is old for old in seen)]):
            seen.append(new[0])
            self._march(new[0])

    def at(self, value: float, near: Node | None = None) -> Node:
        if value not in self._nodes:
            place = bisect_left(self.values, value)
            neighbours = [self._nodes[known] for known in self.values[max(place - 1, 0) : place + 1]]
            near = near or min(neighbours, key=lambda node: node.nll, default=None)
            self._nodes[value] = self.surface.at({self.k: value}, near)
            self.values.insert(place, value)
        return self._nodes[value]

    def intervals(self, level: float) -> Ranges:
        """Return where q is at most `level`. Each end is confirmed by a fit from the nominal values."""
        target, checked = sqrt(level), set()
        for _ in range(0 if self.is_axis else _MOST_REFINEMENTS):
            margins, is_done = target - self._sigmas(), True
            for (left, at_left), (right, at_right) in list(pairwise(zip(self.values[:], margins, strict=True))):
                if (at_left < 0) == (at_right < 0):
                    continue
                if min(abs(at_left), abs(at_right)) > _ACCURACY:
                    self.at(left + (right - left) * min(max(at_left / (at_left - at_right), 0.02), 0.98))
                    is_done = False
                elif (end := left if abs(at_left) < abs(at_right) else right) not in checked:
                    checked.add(end)
                    self._nodes[end] = self.surface.at({self.k: end}, self._nodes[end], is_checked=True)
                    is_done = False
            if is_done:
                break
        return accepted_ranges(self.values, target - self._sigmas(), self._ends)

    def extent(self, level: float) -> tuple[float, float]:
        """Return a finite range that holds all values with q below `level`, or some of them if they have no end."""
        found = accepted_ranges(self.values, sqrt(level) - self._sigmas(), self._ends)
        low, high, best = found[0][0], found[-1][1], self.surface.position(self.surface.best)[self.k]
        if high - low < inf:
            return low, high
        reach = 10 * self.surface.space.step(self.k)
        return low if low > -inf else min(best, high) - reach, high if high < inf else max(best, low) + reach

    def _sigmas(self) -> Array:
        return np.array([sigmas(self.surface, self._nodes[value]) for value in self.values])

    def _valleys(self, highest: float) -> list[Node]:
        """Return the minima to march from. With an axis, those of the best member lead past all the others."""
        valleys = self.surface.valleys(highest)
        return [node for node in valleys if node.member == self.surface.best.member]

    def _march(self, valley: Node) -> None:
        surface, centre, (low, high) = self.surface, self.surface.position(valley)[self.k], self._ends
        step = surface.space.step(self.k)
        self.at(centre, valley)
        for side, end in ((-1, low), (1, high)):
            width = step / 10
            for _ in range(6):
                rise = 2 * (self.at(min(max(centre + side * width, low), high), valley).nll - valley.nll)
                if 0.4 < rise < 2.5:
                    break
                width = min(width * min(max(max(rise, 1e-9) ** -0.5, 1 / 30), 10), abs(end - centre), 1e3 * step)
            distance, before, last, falls = 0.0, valley, valley, False
            while width and distance * width < min(abs(end - centre), _FARTHEST * step):
                distance = next((one for one in _STEPS if one > distance), distance * _GROWTH)
                node = self.at(min(max(centre + side * distance * width, low), high), last)
                if falls and node.nll > last.nll:
                    walls = sorted(surface.position(one)[self.k] for one in (before, node))
                    slot = surface.space.members[last.member].slots[self.k]
                    surface.descend(last.member, last.x, {slot: (walls[0], walls[1])})
                falls, before, last = node.nll < last.nll - 0.01, last, node
                if abs(end) == inf and surface.q(node) > _HOPELESS and distance > 100:
                    break


def accepted_ranges(values: Sequence[float], margins: Array, ends: tuple[float, float]) -> Ranges:
    """Return where margins, taken as linear between the values, are not negative. The outer ranges run on to `ends`."""
    at, is_in = np.array(values), margins >= 0
    left = np.flatnonzero(np.diff(is_in))
    crossings = at[left] + (at[left + 1] - at[left]) * margins[left] / (margins[left] - margins[left + 1])
    edges = [ends[0]] * int(is_in[0]) + crossings.tolist() + [ends[1]] * int(is_in[-1])
    return list(zip(edges[::2], edges[1::2], strict=True))
