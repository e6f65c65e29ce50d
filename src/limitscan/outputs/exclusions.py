"""What each theory has excluded: ranges along a line of points, and contours in a plane."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.path import Path

from limitscan.outputs.limits import CURVES, Limits
from limitscan.outputs.mesh import Mesh
from limitscan.outputs.ranges import Range, excluded_ranges
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.slices import Slice, spans_plane

THEORY_CURVES = ("observed_theory_low", "observed_theory_high")


@dataclass(frozen=True, eq=False)
class Exclusion:
    """What one combination's limits by one method exclude of one theory, in one slice."""

    slice: Slice
    limits: Limits
    theory: str

    @cached_property
    def margins(self) -> dict[str, np.ndarray]:
        """Each curve that exists, with a margin at each point of the run that is positive where it is excluded."""
        prediction = self.limits.predictions[self.theory]
        margins = {curve: self.limits.margin(curve, prediction.mu) for curve in CURVES}
        for curve, mu in zip(THEORY_CURVES, prediction.band or (), strict=False):
            margins[curve] = self.limits.margin("observed", mu)
        return {curve: margin for curve, margin in margins.items() if not np.isnan(margin[self.slice.points]).all()}

    @cached_property
    def ranges(self) -> dict[str, list[tuple[dict[str, Any], Range]]]:
        """Each curve's excluded ranges of `axis`, with the coordinates at which they hold."""
        if self.axis is None:
            return {}
        log, coordinate = self.slice.is_log(self.axis), self.slice.run.points[self.axis].to_numpy()
        lines = list(self._lines_of_points())
        return {
            curve: [
                (fixed, found)
                for fixed, points in lines
                for found in excluded_ranges(coordinate[points], margin[points], log=log, curved=self.limits.tests_only)
            ]
            for curve, margin in self.margins.items()
        }

    @property
    def axis(self) -> str | None:
        """The coordinate whose ranges are reported. In a plane that was tested at μ = 1, it is y at each x."""
        if self.slice.is_plane:
            return self.slice.view.y if self.limits.tests_only else None
        return self.slice.view.x if self.slice.is_numeric else None

    @cached_property
    def contours(self) -> dict[str, list[np.ndarray]]:
        meshes = {curve: self._mesh(curve) for curve in self.margins}
        return {curve: mesh.lines(self.margins[curve]) for curve, mesh in meshes.items() if mesh}

    def area(self, curve: str) -> Path | None:
        mesh = self._mesh(curve) if curve in self.margins else None
        return mesh.area(self.margins[curve]) if mesh else None

    def _mesh(self, curve: str) -> Mesh | None:
        return mesh_of(self.slice, self.margins[curve]) if self.slice.is_plane else None

    def _lines_of_points(self) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
        present = self.limits.present[self.slice.points]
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
    scaled = np.column_stack([plane.scaled(name)[used] for name in plane.view.drawn])
    return Mesh(plane, used) if spans_plane(scaled) else None


def exclusion_table(run: FinishedRun, exclusions: list[Exclusion]) -> pa.Table:
    """Return one row for each excluded range, and one for each vertex of a contour line."""
    text, real = pa.string(), pa.float64()
    own = dict.fromkeys(("view", "combination", "method", "theory", "curve", "kind", "axis"), text)
    own |= {"low": real, "high": real, "low_end": text, "high_end": text, "line": pa.int64()}
    types = {run.column(name): kind for name, kind in own.items()}
    types |= {name: real if run.is_numeric(name) else text for name in run.names}
    rows = []
    for exclusion in exclusions:
        limits = exclusion.limits
        source = {"view": exclusion.slice.name, "combination": limits.combination, "method": limits.method}
        for cells, coordinates in _rows(exclusion):
            named = source | {"theory": exclusion.theory} | cells
            rows.append({run.column(name): cell for name, cell in named.items()} | coordinates)
    return pa.Table.from_pylist(rows, schema=pa.schema(types))


def _rows(exclusion: Exclusion) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    for curve, ranges in exclusion.ranges.items():
        for fixed, found in ranges:
            yield {"curve": curve, "kind": "range", "axis": exclusion.axis, **found._asdict()}, fixed
    plane = exclusion.slice
    for curve, lines in exclusion.contours.items():
        for index, line in enumerate(lines):
            cells = {"curve": curve, "kind": "contour", "line": index}
            for vertex in line.tolist():
                yield cells, plane.fixed | dict(zip(plane.view.drawn, vertex, strict=True))
