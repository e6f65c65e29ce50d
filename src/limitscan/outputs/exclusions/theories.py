"""What each theory has excluded: ranges along a line of points, and contours in a plane."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.path import Path

from limitscan.outputs.exclusions.mesh import Mesh
from limitscan.outputs.exclusions.ranges import Range, excluded_ranges, united
from limitscan.outputs.limits import CURVES, Limits
from limitscan.outputs.slices import Slice, spans_plane

THEORY_CURVES = ("observed_theory_low", "observed_theory_high")


@dataclass(frozen=True, eq=False)
class Exclusion:
    """What one combination's limits by one method exclude of one theory, in one slice."""

    slice: Slice
    limits: Limits
    theory: str
    _areas: dict[str, Path | None] = field(default_factory=dict)

    @cached_property
    def margins(self) -> dict[str, np.ndarray]:
        """Each curve that exists, with a margin at each point of the run that is positive where it is excluded."""
        margins = {curve: rows.max(axis=0) for curve, rows in self.margin_rows.items()}
        return {curve: margin for curve, margin in margins.items() if not np.isnan(margin[self.slice.points]).all()}

    @cached_property
    def margin_rows(self) -> dict[str, np.ndarray]:
        prediction = self.limits.predictions[self.theory]
        margins = {curve: self._margins(curve, prediction.mu) for curve in CURVES}
        for curve, mu in zip(THEORY_CURVES, prediction.band or (), strict=False):
            margins[curve] = self._margins("observed", mu)
        return margins

    @property
    def is_raster_scan(self) -> bool:
        """Whether each point of a plane has its own Feldman-Cousins interval (physics/9711021, section V C)."""
        return self.slice.is_plane and self.limits.settings["method"] == "fc"

    def _margins(self, curve: str, mu: np.ndarray) -> np.ndarray:
        """In a raster scan, a point is also excluded where it predicts less than the interval's lower end."""
        margins = self.limits.margins(curve, mu)
        if not (self.is_raster_scan and curve == "observed" and self.limits.is_interval):
            return margins
        lower = self.limits.values("observed_lower")
        return np.vstack([margins, (lower - mu) / (lower + mu)])

    @cached_property
    def ranges(self) -> dict[str, list[tuple[dict[str, Any], Range]]]:
        """Each curve's excluded ranges of `axis`, with the coordinates at which they hold."""
        if self.axis is None:
            return {}
        log, coordinate = self.slice.is_log(self.axis), self.slice.run.points[self.axis].to_numpy()
        find = partial(excluded_ranges, log=log, curved=self.limits.tests_only)
        lines = list(self._lines_of_points())
        return {
            curve: [
                (fixed, found)
                for fixed, points in lines
                for found in united(find(coordinate[points], row[points]) for row in self.margin_rows[curve])
            ]
            for curve in self.margins
        }

    @property
    def axis(self) -> str | None:
        """The coordinate whose ranges are reported. In a plane that was tested at μ = 1, it is y at each x."""
        if self.slice.is_plane:
            return self.slice.view.y if self.limits.tests_only else None
        return self.slice.view.x if self.slice.is_numeric else None

    @cached_property
    def contours(self) -> dict[str, list[np.ndarray]]:
        return {curve: mesh.lines(self._heights[curve]) for curve in self.margins if (mesh := self.mesh(curve))}

    @cached_property
    def _heights(self) -> dict[str, np.ndarray]:
        """Each curve's margin at the vertices of its mesh. The curves of one mesh are interpolated together."""
        heights: dict[str, np.ndarray] = {}
        for mesh, together in groupby(self.margins, self.mesh):
            if mesh and (curves := list(together)):
                heights |= zip(curves, mesh.heights([self.margin_rows[curve] for curve in curves]), strict=True)
        return heights

    def area(self, curve: str) -> Path | None:
        if curve not in self._areas:
            mesh = self.mesh(curve) if curve in self.margins else None
            self._areas[curve] = mesh.area(self._heights[curve]) if mesh else None
        return self._areas[curve]

    @cached_property
    def points_needed(self) -> np.ndarray:
        """Places in the gaps of a plane's points, if one borders on what is excluded. Those beside that come first."""
        for curve in ("observed", "expected"):
            if curve in self.margins and (mesh := self.mesh(curve)) and mesh.gaps_beside(self.margins[curve]):
                nearest = [np.hypot(*(mesh.places - centre).T).argmin() for centre in mesh.gaps.centres]
                is_allowed = self.margins[curve][mesh.points[nearest]] <= 0
                return mesh.unscaled(mesh.gaps.centres[np.argsort(is_allowed, kind="stable")])
        return np.zeros((0, 2))

    def mesh(self, curve: str) -> Mesh | None:
        return mesh_of(self.slice, self.margins[curve]) if self.slice.is_plane else None

    def _lines_of_points(self) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
        present = self.limits.present[self.slice.points]
        if self.slice.is_plane:  # a point that refinement has added is alone at its x
            across = self.slice.values(self.slice.view.x)
            present = present & np.isin(across, across[self.slice.run.is_listed[self.slice.points]])
        points = self.slice.points[present]
        if not self.slice.is_plane:
            yield self.slice.fixed, points
            return
        x = self.slice.view.x
        values, starts = np.unique(self.slice.values(x)[present], return_index=True)
        for value, line in zip(values, np.split(points, starts[1:]), strict=False):
            yield self.slice.fixed | {x: value}, line


def mesh_of(plane: Slice, values: np.ndarray) -> Mesh | None:
    """Return the mesh over the plane's points at which the run's `values` exist, unless they lie on one line."""
    return _mesh(plane, (~np.isnan(values[plane.points])).tobytes())


@lru_cache(maxsize=2)  # most curves have values at the same points, and a mesh is large
def _mesh(plane: Slice, used_bytes: bytes) -> Mesh | None:
    used = np.frombuffer(used_bytes, dtype=bool)
    ways = (np.column_stack([way(name)[used] for name in plane.view.drawn]) for way in (plane.values, plane.scaled))
    return Mesh(plane, used) if all(map(spans_plane, ways)) else None
