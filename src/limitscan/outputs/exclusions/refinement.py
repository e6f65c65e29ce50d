"""Which points a scan needs next, so that its excluded edges are known to a tolerance."""

from collections.abc import Iterator
from itertools import groupby, product
from math import ceil, floor, log10
from pathlib import Path
from typing import Any

import numpy as np

from limitscan.config.figures import View
from limitscan.config.points import Refine
from limitscan.outputs.exclusions.refine_line import wanted_on_line
from limitscan.outputs.exclusions.refine_plane import Wanted, hull_test, wanted_in_plane
from limitscan.outputs.exclusions.theories import Exclusion
from limitscan.outputs.findings import Findings
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.slices import Slice, default_views

_CURVES = ("observed", "expected")
_URGENT = 0.3  # of a plane's largest error. Smaller ones wait for the next round, which may mend them
Wish = tuple[float, dict[str, Any]]  # how far off an edge may be there, as a share of the axis, and the point


class _Ruler:
    """An axis from 0 to 1, as it is drawn, with marks at round values at most `step` apart. New points go on marks."""

    def __init__(self, part: Slice, name: str, step: float) -> None:
        self._is_log, self._ends = part.is_log(name), (part.values(name).min(), part.values(name).max())
        self._origin, self._extent = part.scaled(name).min(), np.ptp(part.scaled(name))
        if self._is_log:
            self._step = 0.9 * step * self._extent
            self._digits = ceil(-log10(self._step / 20)) + 1
        else:
            decade = 10.0 ** floor(log10(step * self._extent) + 1e-9)
            self._step = max(k * decade for k in (1, 2, 2.5, 5) if k * decade <= step * self._extent * (1 + 1e-8))
            self._digits = 15

    def share(self, values: Any) -> Any:
        return ((np.log(values) if self._is_log else values) - self._origin) / self._extent

    def marks(self, share: float, count: int) -> list[float]:
        """Return the `count` marks on either side of a place, the nearest first."""
        below = floor((self._origin + share * self._extent) / self._step)
        scaled = self._step * np.arange(below + 1 - count, below + 1 + count)
        rounded = [float(f"{value:.{self._digits}g}") for value in (np.exp(scaled) if self._is_log else scaled)]
        return sorted(np.clip(rounded, *self._ends).tolist(), key=lambda value: abs(self.share(value) - share))


def _along_line(part: Slice, exclusions: list[Exclusion], tolerance: float) -> Iterator[Wish]:
    name, run = part.view.x, part.run
    ruler, values = _Ruler(part, name, tolerance), part.values(name)
    for row in (row for one, curve in product(exclusions, _CURVES) for row in one.margin_rows[curve]):
        for error, share, is_pair in wanted_on_line(ruler.share(values), row[part.points], tolerance):
            for value in [mark for mark in ruler.marks(share, 1) if mark not in values][: 1 + is_pair]:
                # The points may lie on a slanting line.
                others = {a: np.interp(value, values, part.values(a)) for a in run.axes if run.is_numeric(a)}
                yield error, run.coordinates(part.points[0]) | others | {name: value}


def _in_plane(part: Slice, exclusions: list[Exclusion], tolerance: float) -> Iterator[Wish]:
    wanted: list[Wanted] = []
    for exclusion, curve in product(exclusions, _CURVES):
        if curve in exclusion.margins and (mesh := exclusion.mesh(curve)):
            for margin in mesh.clipped(exclusion.margin_rows[curve]):
                wanted += wanted_in_plane(mesh, margin, tolerance)
    if not wanted:
        return
    across, up = (_Ruler(part, name, tolerance / 2) for name in part.view.drawn)
    points = np.column_stack([part.values(name) for name in part.view.drawn])
    # Beyond the hull, as beyond a kinematic boundary, there may be no signal to simulate.
    is_inside, chosen, largest = hull_test(points), np.zeros((0, 2)), 0.0
    for error, place, room in sorted(wanted, key=lambda one: -round(one.error, 6)):
        x, y = across.share(place[0]), up.share(place[1])
        if error < _URGENT * largest or (np.hypot(*(chosen - (x, y)).T) <= room).any():
            continue
        marks = np.array(list(product(across.marks(x, 2), up.marks(y, 2))))
        marks = marks[is_inside(marks)]
        distances = np.hypot(across.share(marks[:, 0]) - x, up.share(marks[:, 1]) - y)
        if len(marks) and not (points == (mark := marks[distances.argmin()])).all(axis=1).any():
            chosen, largest = np.vstack([chosen, (x, y)]), max(largest, error)
            yield error, part.run.coordinates(part.points[0]) | dict(zip(part.view.drawn, mark, strict=True))


def _view(run: FinishedRun) -> View:
    """Return the whole scan over its own axes, on the scales of the config's first view of those."""
    axes = default_views(run)[0].drawn
    own = next((view for view in run.settings.views or () if set(view.drawn) == set(axes)), None)
    return View(x=axes[0], y=next(iter(axes[1:]), None)).model_copy(update={"log": own and own.log})


def wishes(findings: Findings, tolerance: float) -> list[Wish]:
    """Return the points that some edge needs, the most needed first. Other combinations wait for the main one."""
    parts = [part for part in findings.slices(_view(findings.run)) if part.is_numeric]
    parts = [part for part in parts if all(np.ptp(part.values(name)) > 0 for name in part.view.drawn)]
    for _, group in groupby(findings.limits, key=lambda limits: limits.combination):
        together, found = list(group), list[Wish]()
        for part in parts:
            exclusions = [one for limits in together for one in findings.exclusions_in(part, limits)]
            found += (_in_plane if part.is_plane else _along_line)(part, exclusions, tolerance)
        if found:
            return sorted(found, key=lambda wish: -round(wish[0], 6))
    return []


def next_points(folder: Path, refine: Refine) -> list[dict[str, str]]:
    """Return the points to add to the run in `folder`, spelt for file names; none if it has enough or `max_points`.

    They depend only on the run's points and results.
    """
    run = FinishedRun(folder)
    if (room := refine.max_points - len(run.points)) <= 0:
        return []
    points = (point.items() for _, point in wishes(Findings(run), refine.tolerance))
    spelt = dict.fromkeys(tuple((k, v if isinstance(v, str) else f"{v + 0.0:.15g}") for k, v in p) for p in points)
    return [dict(point) for point in spelt][:room]
