"""q = -2 ln [L(θ) / L(best)] of one data set, with the nuisance parameters and any other dimensions profiled."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import inf, isfinite, sqrt
from typing import NamedTuple

import numpy as np

from limitscan.errors import FitError
from limitscan.fitting.objective import TOLERANCE, Bounds
from limitscan.likelihood.likelihood import as_rows
from limitscan.model.spec import Array
from limitscan.statistics.regions.space import Fixed, Member, Space

_LOWER = 1e-4  # a fit that is lower by this much has found another minimum
_TOLERANCE = 2e-5  # of a fit next to a known one
_STARTS = 4  # along each of one or two parameters
_SCATTERED_STARTS = 32  # for more
_FAR = 25.0  # a q from which a fit may fail, since what lies beyond is excluded anyway


class Node(NamedTuple):
    """A fit. `nll` is infinite where the likelihood is not defined."""

    nll: float
    member: int
    x: Array


def _nll(node: Node) -> float:
    return node.nll


class Surface:
    """`data` has a vector for each member of the space. `minima` are by member, the lowest first."""

    def __init__(self, space: Space, data: Sequence[Array]) -> None:
        self.space, self.data = space, data
        self.minima: list[list[Node]] = [[] for _ in data]
        self._last: tuple[int, ...] = ()
        self.best = Node(inf, 0, space.first.likelihood.parameters.init)
        for index, member in enumerate(space.members):
            self.descend(index, member.likelihood.parameters.init)
            for start, cell in self._other_starts(member, self.minima[index]):
                self.descend(index, start, cell)
            if not self.minima[index]:
                raise FitError("no fit with the parameters of interest free converged")

    def q(self, node: Node) -> float:
        return max(2 * (node.nll - self.best.nll), 0.0)

    def position(self, node: Node) -> list[float]:
        return self.space.members[node.member].position(node.x)

    def valleys(self, highest: float) -> list[Node]:
        """Return the local minima with a q below `highest`."""
        return [node for own in self.minima for node in own if self.q(node) < highest]

    def at(self, fixed: Fixed, near: Node | None = None, *, is_checked: bool = False) -> Node:
        """Return the lowest fit with some dimensions fixed: from `near`, and from each minimum if others are free."""
        found, near = [], near or self.best
        for index in self.space.members_at(fixed):
            member, minima = self.space.members[index], self.minima[index]
            if not (bounds := member.bounds(fixed)):
                found.append(minima[0])
                continue
            starts = [near.x if near.member == index else minima[0].x]
            if len(bounds) < len(member.slots) and len(minima) > 1:
                starts += [minimum.x for minimum in minima if self.q(minimum) < _FAR]
            found += [self._fit(index, start, bounds) for start in starts]
            found += [self._fit(index, member.likelihood.parameters.init, bounds, careful=True)] if is_checked else []
        node = min(found, key=_nll)
        if node.nll < self.minima[node.member][0].nll - _LOWER:
            self.descend(node.member, node.x)
        if node.nll == inf and self.q(near) < _FAR and self._is_defined(node, fixed):
            where = ", ".join(f"{self.space.names[k]} = {value:.6g}" for k, value in fixed.items())
            raise FitError(f"the fit at {where} did not converge")
        return node

    def descend(self, index: int, start: Array, cell: Bounds | None = None) -> None:
        """Fit with everything free, and keep the minimum if it is new.

        A fit goes on to the lowest minimum that it can find, so a higher one shows only within a `cell`.
        """
        node, known = self._fit(index, start, cell or {}, careful=True), self.minima[index]
        parameters = self.space.members[index].likelihood.parameters
        for slot, walls in (cell or {}).items():
            if node.x[slot] in walls and parameters.low[slot] < node.x[slot] < parameters.high[slot]:
                if node.nll < min(map(_nll, known), default=inf) - _LOWER:
                    self.descend(index, node.x)
                return
        if node.nll < inf and not any(self._is_same(node, other) for other in known):
            known[:] = sorted([*known, node], key=_nll)
            self.best = node if node.nll < self.best.nll - _LOWER else self.best

    def _is_same(self, node: Node, other: Node) -> bool:
        """Two minima are one if they are as low and no ridge lies between them."""
        if abs(node.nll - other.nll) > _LOWER:
            return False
        member = self.space.members[node.member]
        between = member.position(0.6 * node.x + 0.4 * other.x)
        return self._fit(node.member, node.x, member.bounds(dict(enumerate(between)))).nll < node.nll + 10 * _LOWER

    def _is_defined(self, node: Node, fixed: Fixed) -> bool:
        member = self.space.members[node.member]
        x = member.likelihood.parameters.init.copy()
        for slot, (value, _) in member.bounds(fixed).items():
            x[slot] = value
        return isfinite(member.likelihood.nll(self.data[node.member], x))

    def _fit(self, index: int, start: Array, bounds: Bounds, *, careful: bool = False) -> Node:
        member, data, x = self.space.members[index], self.data[index], as_rows(start)
        if member.is_settled_by(bounds):
            for slot, (value, _) in bounds.items():
                x[0, slot] = value
            nll = member.likelihood.nll(data, x[0]).item()
            return Node(nll if isfinite(nll) else inf, index, x[0])
        minimiser, kind = member.minimiser, (index, *bounds)
        # The Hessian of the last fit serves its neighbour.
        careful, self._last = careful or kind != self._last, kind
        nll = minimiser.run(data, x, bounds, TOLERANCE if careful else _TOLERANCE, careful=careful)[0].item()
        if isfinite(nll):
            return Node(nll, index, x[0])
        self._last, nominal = (), member.likelihood.parameters.init
        return Node(inf, index, nominal) if start is nominal else self._fit(index, nominal, bounds, careful=True)

    def _other_starts(self, member: Member, minima: list[Node]) -> Iterator[tuple[Array, Bounds]]:
        """Yield starts, each in a cell: all over the ranges or, where those are open, to the other side of 0."""
        likelihood = member.likelihood
        if set(member.slots.values()) <= {likelihood.mu_index} and likelihood.is_linear:
            return
        x, values = minima[0].x if minima else likelihood.parameters.init, []
        for k, slot in member.slots.items():
            reach, (low, high) = 1.5 * abs(x[slot]) + 4 * likelihood.parameters.step[slot], self.space.ends(k)
            ends = (low if low > -inf else min(high, 0) - reach, high if high < inf else max(low, 0) + reach)
            marks = self.space.spread(k, *ends, 2 * _STARTS + 1)
            values.append(list(zip([low, *marks[2:-1:2]], marks[1::2], [*marks[2:-1:2], high], strict=True)))
        every = product(range(_STARTS), repeat=len(values))
        scattered = np.random.default_rng(0).integers(_STARTS, size=(_SCATTERED_STARTS, len(values))).tolist()
        for picks in every if len(values) < 3 else scattered:
            cells = {slot: own[pick] for slot, own, pick in zip(member.slots.values(), values, picks, strict=True)}
            start = x.copy()
            start[list(cells)] = [middle for _, middle, _ in cells.values()]
            # In many dimensions a cell seldom holds a minimum.
            yield start, {slot: cell[::2] for slot, cell in cells.items() if len(values) < 3}


def sigmas(surface: Surface, node: Node) -> float:
    """Return √q, which is nearly linear in the distance from a minimum."""
    return sqrt(min(surface.q(node), 1e6))
