"""Places fits in a plane of two parameters: coarsely everywhere, and finely where a contour passes."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from limitscan.statistics.regions.surface import Node, Surface

_SIDE, _FIRST_CELL = 1024, 128  # in steps of the finest lattice
_HUGE = 1e4

Corner = tuple[int, int]


class Plane:
    """A lattice on a box. Each place that is visited is fitted on every surface."""

    def __init__(self, surfaces: Sequence[Surface], box: Sequence[tuple[float, float]]) -> None:
        self._surfaces = surfaces
        self._values = [surfaces[0].space.spread(k, *ends, _SIDE + 1) for k, ends in enumerate(box)]
        self._nodes: dict[Corner, list[Node]] = {}
        last: list[Corner] = []
        for i in range(0, _SIDE + 1, _FIRST_CELL):
            for j in range(0, _SIDE + 1, _FIRST_CELL)[:: -1 if i // _FIRST_CELL % 2 else 1]:
                self._visit((i, j), last)
                last = [(i, j)]

    def places(self) -> dict[tuple[float, ...], list[Node]]:
        return {(self._values[0][i], self._values[1][j]): nodes for (i, j), nodes in sorted(self._nodes.items())}

    def refine(self, levels: Sequence[float], accuracy: float) -> None:
        """Quarter each cell that a contour may cross, until straight lines give its distance within `accuracy`."""
        cells = [(i, j, _FIRST_CELL) for i, j in product(range(0, _SIDE, _FIRST_CELL), repeat=2)]
        minima = [
            [
                (*map(np.searchsorted, self._values, surface.position(node)), surface.q(node))
                for node in surface.valleys(max(levels))
            ]
            for surface in self._surfaces
        ]
        # A neighbour's new fits can show that a contour enters a cell after all, so every cell is looked at again.
        known = 0
        while known < len(self._nodes):
            known, kept = len(self._nodes), []
            while cells:
                i, j, size = cell = cells.pop()
                if size > 2 and self._is_too_coarse(cell, levels, accuracy, minima):
                    half = size // 2
                    for side in (0, size):
                        self._visit((i + half, j + side), [(i, j + side), (i + size, j + side)])
                        self._visit((i + side, j + half), [(i + side, j), (i + side, j + size)])
                    cells += [(i + a, j + b, half) for a, b in product((0, half), repeat=2)]
                else:
                    kept.append(cell)
            cells = kept

    def _is_too_coarse(
        self, cell: tuple[int, int, int], levels: Sequence[float], accuracy: float, minima: list[list[tuple[Any, ...]]]
    ) -> bool:
        i, j, size = cell
        corners, half = [(i + a, j + b) for a, b in product((0, size), repeat=2)], size // 2
        self._visit((i + half, j + half), corners)
        around = [place for place in product((i, i + half, i + size), (j, j + half, j + size)) if place in self._nodes]
        for index, surface in enumerate(self._surfaces):
            q = {place: min(surface.q(self._nodes[place][index]), _HUGE) for place in around}
            bend = sum(q[corner] for corner in corners) / 4 - q[i + half, j + half]
            inside = [low for a, b, low in minima[index] if i <= a <= i + size and j <= b <= j + size]
            least, most = min([*q.values(), *inside]) - max(bend, 0) / 2, max(q.values()) - min(bend, 0) / 2
            # A distance goes as √q, and between the corners and the centre half of the bend is left.
            if any(least < level < most and abs(bend) / 4 > accuracy * level for level in levels):
                return True
        return False

    def _visit(self, place: Corner, between: Sequence[Corner]) -> None:
        if place in self._nodes:
            return
        fixed, self._nodes[place] = {k: self._values[k][step] for k, step in enumerate(place)}, []
        for index, surface in enumerate(self._surfaces):
            known = [self._nodes[other][index] for other in between]
            near = min(known, key=lambda node: node.nll, default=None)
            if near and not surface.space.first.likelihood.discrete:
                near = near._replace(x=sum((node.x for node in known[1:]), known[0].x) / len(known))
            self._nodes[place].append(surface.at(fixed, near))
