"""A confidence region: its observed and expected surfaces, the points that are tested, and their p-values."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, ndtri

from limitscan.config.methods import RegionSettings
from limitscan.errors import FitError, InputError
from limitscan.fitting.objective import Objective
from limitscan.model.rows import event_rows
from limitscan.model.spec import Array
from limitscan.model.transforms.parameters import MU_NAME
from limitscan.statistics.calculators.validity import ENOUGH_EVENTS, events_behind
from limitscan.statistics.intervals.interval import Ranges
from limitscan.statistics.regions.neyman import Construction, Tested
from limitscan.statistics.regions.plane import Plane
from limitscan.statistics.regions.profiles import ProfileScan, accepted_ranges
from limitscan.statistics.regions.space import Member, Space
from limitscan.statistics.regions.surface import Node, Surface
from limitscan.statistics.toys.bank import ToyBank

_ON_A_LINE, _ALONG_AN_AXIS = 81, 41  # tested values of a parameter
_DENSE = 30  # a grid with fewer values is too coarse to tell where a toy's best fit lies
_ACCURACY = 0.004  # of a contour's distance from the best fit
_TOY_LEVELS = (0.6, 1.0, 1.4)  # times Wilks' critical values: where those of toys may be
_SURELY_OUT = 25.0  # above the highest critical value, a q needs no toys
_DIFFERENT_FORMS = "the points differ in their nuisance parameters or in their unbinned signals' nodes"

Placed = dict[tuple[float, ...], list[Node]]  # the fits on each surface, by tested point


class Tests(NamedTuple):
    """Tested points, with q, p and its error by point and curve."""

    places: list[tuple[float, ...]]
    members: list[int]
    q: Array
    p: Array
    error: Array
    calculator: str


def _asimov(member: Member, x: Array, expected: str) -> Array:
    """Return the expected data at the values that `x` has for mu and the parameters of interest."""
    likelihood = member.likelihood
    if expected == "postfit":
        bounds = {slot: (x[slot], x[slot]) for slot in (likelihood.mu_index, *member.slots.values())}
        x = Objective(member.minimiser, likelihood.observed).minimise(x, bounds).x
    return np.delete(likelihood.asimov(x), event_rows(likelihood.model))


class Region:
    """Expected results are for the `reference`, or without signal on axes that it does not name."""

    def __init__(self, space: Space, settings: RegionSettings, bank: ToyBank) -> None:
        self.space, self.settings, self._bank, self.size = space, settings, bank, len(space.names)
        has_data = any(channel.observed is not None for channel in space.models[0].channels)
        self.expected_from = settings.expected if has_data else "prefit"
        self.notes: list[str] = []
        self.reference: list[float] | None = None
        self.surfaces: dict[str, Surface] = {}
        if not space.models[0].is_blind:
            self.surfaces["observed"] = Surface(space, [member.likelihood.observed for member in space.members])
        if data := self._expected_data():
            self.surfaces["expected"] = Surface(space.without_events, data)
        if not self.surfaces:
            raise InputError(f"the data are blinded, and {self.notes[0]}.")
        self._highest = 1.5 * self._levels(min(self.size, 2))[-1] + 4
        self.scans = [[ProfileScan(one, k, self._highest) for one in self.surfaces.values()] for k in range(self.size)]
        self.calculator = self._chosen_calculator()
        self._placed = self._place() if self.size == 2 else {}

    @cached_property
    def construction(self) -> Construction:
        main = next(iter(self.surfaces.values()))
        known = [nodes[0] for nodes in self._placed.values()]
        if self.size == 2 and any(len(values) < _DENSE for values in self.settings.grid.values()):
            known += [nodes[0] for nodes in self._on_grid({}, [main]).values()]
        known += [scans[0].at(value) for k, scans in enumerate(self.scans) for value in self._line(k)]
        known += [node for scans in self.scans for node in map(scans[0].at, scans[0].values)]
        known += [node for own in main.minima for node in own]
        return Construction(self.space.without_events, known, self.settings, self._bank)

    def plane(self) -> Tests:
        return self._tests((0, 1), self._placed, "plane", is_even=bool(self.settings.grid))

    def line(self, k: int) -> Tests:
        """Return the tests of one dimension, with the others profiled."""
        for scan, level in product(self.scans[k], self._levels(1)):
            scan.intervals(level)  # which may find a lower minimum
        given = self.settings.grid.get(self.space.names[k]) if self.size == 1 else None
        placed: Placed = {(value,): [scan.at(value) for scan in self.scans[k]] for value in given or self._line(k)}
        return self._tests((k,), placed, f"line {k}", is_even=self.size == 1 and bool(self.settings.grid))

    def at_reference(self) -> Tests | None:
        if self.reference is None or "observed" not in self.surfaces:
            return None
        fixed = dict(enumerate(self.reference))
        placed = {tuple(self.reference): [surface.at(fixed, is_checked=True) for surface in self.surfaces.values()]}
        return self._tests(tuple(fixed), placed, "reference", is_even=True)

    def intervals(self, k: int, line: Tests, curve: int, cl: float) -> Ranges:
        """Return the separate intervals. With toys, a gap counts only if p falls there by more than its noise."""
        if line.calculator == "asymptotic":
            return self.scans[k][curve].intervals(float(chdtri(1, 1 - cl)))
        values, p, error = np.ravel(line.places), line.p[:, curve], line.error[:, curve]
        margins = ndtri(p.clip(1e-9, 1 - 1e-9) / 2) - ndtri((1 - cl) / 2)
        joined: Ranges = []
        for low, high in accepted_ranges(values.tolist(), margins, self.space.ends(k)):
            if joined and ((p + 2 * error)[(joined[-1][1] < values) & (values < low)] > 1 - cl).all():
                low = joined.pop()[0]
            joined.append((low, high))
        return joined

    def _levels(self, dimensions: int) -> list[float]:
        """Return the critical values of Wilks' theorem."""
        return chdtri(dimensions, 1 - np.array(self.settings.cl)).tolist()

    def _expected_data(self) -> list[Array]:
        space, given = self.space, self.settings.reference
        axes = {k: given[space.names[k]] for k in space.first.place if space.names[k] in given}
        if len(axes) < len(space.first.place):
            if not any(member.likelihood.has_signal for member in space.members):
                self.notes.append("expected results need a `reference` point on the axes")
                return []
            members = space.members[:1] if space.has_one_form else space.members
            data = [_asimov(member, member.likelihood.nominal(), self.expected_from) for member in members]
            return data * (len(space.members) // len(data))
        if not space.has_one_form:
            self.notes.append(f"there are no expected results with a signal: {_DIFFERENT_FORMS}")
            return []
        for member in map(space.members.__getitem__, space.members_at(axes)):
            self.reference = member.position(member.likelihood.parameters.init)
            return [_asimov(member, member.likelihood.parameters.init, self.expected_from)] * len(space.members)
        self.notes.append("there are no expected results: the `reference` is not among these points")
        return []

    def _chosen_calculator(self) -> str:
        wanted = self.settings.calculator
        if wanted == "asymptotic" or (wanted == "auto" and self._wilks_holds()):
            return "asymptotic"
        if not self.space.without_events.has_one_form:
            raise FitError(f"this region needs toys, but {_DIFFERENT_FORMS}. Name calculator: asymptotic")
        return "toys"

    def _wilks_holds(self) -> bool:
        """Say whether q is χ²: the outer region has one minimum, meets no bound, and rests on many events."""
        level = self._levels(min(self.size, 2))[-1]
        if self.space.first.place or any(len(one.valleys(self._highest)) > 1 for one in self.surfaces.values()):
            return False
        for k, scans in enumerate(self.scans):
            for scan in scans:
                ends = scan.extent(level)
                if set(ends) & set(self.space.ends(k)):
                    return False
            member, best = scan.surface.space.first, scan.surface.best.x
            for x in (scan.at(end).x for end in ends):
                unmoved = np.where(np.isin(np.arange(len(x)), list(member.slots.values())), best, x)
                if (
                    events_behind(member.likelihood, *member.likelihood.asimov(np.array([best, x, unmoved])))
                    < ENOUGH_EVENTS
                ):
                    return False
        return True

    def _extent(self, k: int) -> tuple[float, float]:
        lows, highs = zip(*(scan.extent(self._highest) for scan in self.scans[k]), strict=True)
        return min(lows), max(highs)

    def _line(self, k: int) -> list[float]:
        if k in self.space.first.place:
            return self.space.axis_values(k)
        bests = {surface.position(node)[k] for surface in self.surfaces.values() for node in surface.valleys(1e-3)[:4]}
        return sorted({*self._spread(k, _ON_A_LINE), *bests})

    def _spread(self, k: int, count: int) -> list[float]:
        """Return even values over the region. Along an axis the sensitivity to mu can change by decades."""
        (low, high), least = self._extent(k), min(member.likelihood.unit for member in self.space.members)
        if low == 0 and self.space.first.place and self.space.names[k] == MU_NAME and 100 * least < high:
            return [0.0, *np.geomspace(least / 4, high, 2 * _ALONG_AN_AXIS).tolist()]
        return self.space.spread(k, low, high, count)

    def _on_grid(self, given: Mapping[str, Sequence[float]], surfaces: Sequence[Surface]) -> Placed:
        """Return the fits on a regular grid: at the given values, at an axis' own, or else at even ones."""
        space, placed = self.space, {}
        down, across = (
            space.axis_values(k) if k in space.first.place else given.get(name) or self._spread(k, _ALONG_AN_AXIS)
            for k, name in enumerate(space.names)
        )
        near: Sequence[Node | None] = [None] * len(surfaces)
        for row, first in enumerate(down):
            for second in across[:: -1 if row % 2 else 1]:
                if space.members_at(fixed := {0: first, 1: second}):
                    near = placed[first, second] = [
                        one.at(fixed, last) for one, last in zip(surfaces, near, strict=True)
                    ]
        return dict(sorted(placed.items()))

    def _place(self) -> Placed:
        surfaces = list(self.surfaces.values())
        if self.space.first.place or self.settings.grid:
            return self._on_grid(self.settings.grid, surfaces)
        plane = Plane(surfaces, [self._extent(0), self._extent(1)])
        if self.calculator == "toys":
            plane.refine([factor * level for factor in _TOY_LEVELS for level in self._levels(2)], 5 * _ACCURACY)
        else:
            plane.refine(self._levels(2), _ACCURACY)
        return plane.places()

    def _tests(self, dimensions: tuple[int, ...], placed: Placed, purpose: str, *, is_even: bool) -> Tests:
        surfaces, every = self.surfaces.values(), list(placed.values())
        q = np.array([[surface.q(node) for surface, node in zip(surfaces, nodes, strict=True)] for nodes in every])
        p, error = chdtrc(len(dimensions), q), np.zeros(q.shape)
        # To profile an axis, every toy would have to be fitted at all its values for each tested point.
        has_toys = self.calculator == "toys" and (len(dimensions) == self.size or not self.space.first.place)
        rows = np.flatnonzero((q.min(axis=1) < self._levels(len(dimensions))[-1] + _SURELY_OUT) & np.isfinite(q[:, 0]))
        if has_toys and len(rows):
            places = list(placed)
            tested = [Tested(dict(zip(dimensions, places[k], strict=True)), every[k][0], tuple(q[k])) for k in rows]
            p[rows], error[rows] = self.construction.p_values(tested, purpose, is_even=is_even)
        return Tests(
            list(placed), [nodes[0].member for nodes in every], q, p, error, "toys" if has_toys else "asymptotic"
        )
