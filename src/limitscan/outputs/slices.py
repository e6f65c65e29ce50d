"""Which points each view shows: a line or a plane through the scan."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from limitscan.config.figures import View, matching_points
from limitscan.outputs.run import FinishedRun


@dataclass(frozen=True, eq=False)
class Slice:
    """The points of a view that share their `fixed` coordinates, sorted by x. No two have the same x and y."""

    run: FinishedRun
    view: View
    fixed: dict[str, Any]
    points: np.ndarray

    @property
    def is_plane(self) -> bool:
        return self.view.y is not None

    @property
    def is_numeric(self) -> bool:
        return self.view.x in self.run.points and self.run.is_numeric(self.view.x)

    @property
    def name(self) -> str:
        fixed = self.fixed if self.view.name is None else _without(self.fixed, self.view.where)
        parts = [self.view.name] if self.view.name else self.view.drawn
        return "_".join([*parts, self.run.file_name(fixed)] if fixed else parts)

    def values(self, name: str) -> np.ndarray:
        return self.run.points[name].to_numpy()[self.points]

    def is_log(self, name: str) -> bool:
        if self.view.log is not None:
            return name in self.view.log
        return self.run.is_numeric(name) and _is_spaced_in_log(self.values(name)[self.run.is_listed[self.points]])

    def scaled(self, name: str) -> np.ndarray:
        """Return a coordinate as it is drawn and interpolated: its logarithm on a logarithmic axis."""
        return np.log(self.values(name)) if self.is_log(name) else self.values(name)

    def unscaled(self, name: str, scaled: np.ndarray) -> np.ndarray:
        return np.exp(scaled) if self.is_log(name) else scaled


def slices_of(run: FinishedRun, view: View) -> list[Slice]:
    """Return a view's slices: one, or one for each value of the axes that it leaves open."""
    drawn = [name for name in view.drawn if name in run.points]
    selected = run.points.iloc[matching_points(view.where, run.presentation.points)]
    selected = selected.dropna(subset=drawn).sort_values(drawn, kind="stable")
    open_axes = _open_axes(run, view, selected)
    groups = [group for _, group in selected.groupby(open_axes)] if open_axes else [selected]
    return [
        Slice(run, view, {name: group[name].iloc[0] for name in (*view.where, *open_axes)}, group.index.to_numpy())
        for group in groups
        if run.is_listed[group.index].any()
    ]


def _open_axes(run: FinishedRun, view: View, selected: pd.DataFrame) -> list[str]:
    """Return the fewest further axes that tell the points apart. Text axes are never interpolated across."""
    others = [axis for axis in run.axes if axis not in view.drawn and selected[axis].nunique() > 1]
    always = [axis for axis in others if axis == view.overlay or not run.is_numeric(axis)]
    optional = [axis for axis in reversed(others) if axis not in always]
    for count in range(len(optional)):
        for extra in combinations(optional, count):
            if not selected.duplicated([*view.drawn, *always, *extra]).any():
                return [*always, *extra]
    return others


def default_views(run: FinishedRun) -> list[View]:
    """Return the views that suit the axes, the main one first."""
    varying = [axis for axis in run.axes if run.points[axis].nunique() > 1]
    text = [axis for axis in varying if not run.is_numeric(axis)]
    # By custom a mass goes across, and a coupling or a lifetime up.
    numeric = sorted((axis for axis in varying if axis not in text), key=lambda axis: axis[0] not in "mM")
    if not numeric:
        return [View(x=next(iter(text + run.axes), ""))]
    views = _plane_views(run, numeric) if len(numeric) > 1 else [View(x=numeric[0])]
    overlays = text[:1] + ["combination"] * (len(run.presentation.combinations) > 1)
    where = {name: value for name, value in views[-1].where.items() if name not in views[0].drawn}
    return views + [View(x=views[0].x, y=views[0].y, where=where, overlay=overlay) for overlay in overlays]


def _plane_views(run: FinishedRun, numeric: list[str]) -> list[View]:
    (x, y, *rest), points = numeric, run.points[run.is_listed]
    if points.drop_duplicates(numeric)[x].is_unique and not spans_plane(points[[x, y]].to_numpy()):
        return [View(x=x)]
    plane = _fullest(points, rest)
    is_grid = not rest or points.groupby(rest).size().nunique() == 1
    in_plane = points[points.index.isin(matching_points(plane, run.presentation.points))]
    along, fixed = (y, x) if _is_spaced_in_log(in_plane[y].to_numpy()) else (x, y)
    return [
        View(x=x, y=y, where={} if is_grid else plane, slices=3),
        View(x=along, where=plane | _fullest(in_plane, [fixed])),
    ]


def _fullest(points: pd.DataFrame, axes: list[str]) -> dict[str, Any]:
    """Return the values of `axes` that the most points share."""
    if not axes:
        return {}
    values, counts = np.unique(points[axes].to_numpy(), axis=0, return_counts=True)
    return dict(zip(axes, values[counts.argmax()].tolist(), strict=True))


def spans_plane(points: np.ndarray) -> bool:
    """Return whether points, one a row, do not all lie on one line."""
    if len(points) < 3 or not np.ptp(points, axis=0).all():
        return False
    return np.linalg.matrix_rank((points - points[0]) / np.ptp(points, axis=0), tol=1e-7) == 2


def _is_spaced_in_log(values: np.ndarray) -> bool:
    distinct = np.unique(values)
    if len(distinct) < 3 or distinct[0] <= 0 or distinct[-1] < 10 * distinct[0]:
        return False
    steps, log_steps = np.diff(distinct), np.diff(np.log(distinct))
    return log_steps.std() / log_steps.mean() < 0.5 * steps.std() / steps.mean()


def _without(coordinates: dict[str, Any], names: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in coordinates.items() if name not in names}
