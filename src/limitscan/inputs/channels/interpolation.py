"""Values between the coordinates at which they are given: `interpolate`."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from limitscan.config.values import AnyValue, ArrayValue, ByAxis, RootValue, TableValue
from limitscan.errors import InputError, located
from limitscan.inputs.channels.binning import binning_of, common_binning
from limitscan.inputs.channels.morphing import morph, origins
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.files.arrays import open_arrays
from limitscan.inputs.files.root.histograms import open_root
from limitscan.inputs.files.tables.rows import selected_rows
from limitscan.inputs.files.tables.values import axis_columns
from limitscan.inputs.points.grid import PLACEHOLDER, Point, as_number
from limitscan.inputs.points.patterns import FilePattern
from limitscan.inputs.values import Bins, Values
from limitscan.model.spec import Array
from limitscan.words import suggestion

V = TypeVar("V", bound=AnyValue)
# Events move with the template. A ratio to them is carried along with them. A plain number stays in its place.
Role = Literal["events", "ratio", "plain"]


def _in_file_names(template: str, axis: str, context: Context) -> list[str]:
    listing = FilePattern(template, context).offered()
    return [row[listing.axes.index(axis)] for row in listing.rows] if listing else []


def _in_names(file: str, name: str, axis: str, context: Context, names_in: Callable[[Path], list[str]]) -> list[str]:
    """Return the coordinates in the names of a file's histograms or arrays."""
    grid, sources = context.grid, context.sources
    pieces = PLACEHOLDER.split(name.strip("/"))
    groups = ["([^/]+)" if name == axis else "[^/]+?" for name in pieces[1::3]]
    pattern = "".join(re.escape(text) + group for text, group in zip(pieces[::3], [*groups, ""], strict=True))
    files = dict.fromkeys(grid.fill(file, point) for point in grid.points)
    names = (name for file in files for name in names_in(sources.path(file)))
    return [match[1] for name in names if (match := re.fullmatch(pattern, name))]


def _in_tables(value: TableValue, axis: str, context: Context) -> list[str]:
    grid, cells = context.grid, []
    for file in dict.fromkeys(grid.fill(value.table, point) for point in grid.points):
        table = context.tables.read(value.in_file(file), value.column)
        if (column := axis_columns(table, value, grid).get(axis)) is not None:
            cells += table.cells(selected_rows(table, value.where), column)
    return cells


def _given_at(value: AnyValue, axis: str, context: Context) -> list[str]:
    """Return the coordinates at which a value is given, as they are spelt there."""
    axes_in, sources, found = context.grid.axes_in, context.sources, []
    match value:
        case ByAxis():
            found = list(value.entries)
        case TableValue(table=file) | RootValue(root=file) | ArrayValue(array=file) if axis in axes_in(file):
            found = _in_file_names(file, axis, context)
        case TableValue():
            found = _in_tables(value, axis, context)
        case RootValue() if axis in axes_in(value.histogram):
            found = _in_names(value.root, value.histogram, axis, context, lambda p: open_root(p, sources).names())
        case ArrayValue(name=str(name)) if axis in axes_in(name):
            found = _in_names(value.array, name, axis, context, lambda p: open_arrays(p, sources).names)
    return [text for text in dict.fromkeys(found) if as_number(text) is not None]


def interpolated_axis(setting: bool | str, where: str, context: Context) -> str | None:
    """Return the axis that `interpolate` means: the one named, `mass`, or the only one."""
    numeric = [name for name, axis in context.grid.axes.items() if axis.is_numeric]
    if setting is False:
        return None
    if setting is True and (context.grid.mass_axis or not context.grid.axes):
        return context.grid.mass_axis
    if setting is True or setting not in numeric:
        raise InputError(f"{where}.interpolate: name a numeric axis to interpolate along. {suggestion('', numeric)}")
    return setting


@dataclass
class _Between(Values):
    reach: str = ""

    def at(self, point: Point) -> Array:
        if (numbers := self.find(point)) is None:
            raise InputError(
                f"{self.where} is not given on both sides of {self.grid.describe(point, self.axes)}, and is never "
                f"extrapolated ({self.reach}). Add it, or leave that point out."
            )
        return numbers


class Interpolation:
    """Binds the values of one sample, its yields first. Without an `axis` they are only bound."""

    def __init__(self, axis: str | None, context: Context, edges: Array | None = None) -> None:
        self._axis, self._context, self._edges = axis, context, edges
        self._nominal: Values | None = None

    def bind(self, binder: Callable[[V, str, Context], Values], value: V, where: str, role: Role) -> Values:
        axis, context = self._axis, self._context
        with located(where):
            spellings = _given_at(value, axis, context) if axis else []
        if axis and spellings:
            given = binder(value, where, context.on(context.grid.with_axis(axis, spellings)))
            values = self._between(given, axis, "ratio" if given.percent and role == "events" else role)
        else:
            values = binder(value, where, context)
        self._nominal = self._nominal or values
        return values

    def _between(self, given: Values, name: str, role: Role) -> Values:
        axis = given.grid.axes[name]
        known = [float(coordinate) for coordinate in axis.spellings]

        def nearest(point: Point, candidates: Iterable[float]) -> Point | None:
            return next((near for c in candidates if given.find(near := {**point, name: c}) is not None), None)

        def neighbours(point: Point) -> tuple[Point, ...]:
            """Return the point itself if it is given, or else the two around it, or else nothing."""
            if (exact := axis.find(point[name])) is not None and (same := nearest(point, [float(exact)])):
                return (same,)
            split = bisect_left(known, float(point[name]))
            low, high = nearest(point, reversed(known[:split])), nearest(point, known[split:])
            return () if low is None or high is None else (low, high)

        def find(point: Point) -> Array | None:
            if len(ends := neighbours(point)) < 2:
                return given.find(ends[0]) if ends else None
            low, high = ends
            fraction = (float(point[name]) - float(low[name])) / (float(high[name]) - float(low[name]))
            return self._mix(given, role, point, (low, high), fraction)

        def bins(point: Point) -> Bins | None:
            binning = common_binning(binning_of(given, end) for end in neighbours(point))
            return binning and binning.bins

        reach = f"it is given from {axis.spellings[known[0]]} to {axis.spellings[known[-1]]}"
        return _Between(given.where, self._context.grid, given.axes, find, given.percent, given.bins and bins, reach)

    def _mix(self, given: Values, role: Role, point: Point, ends: tuple[Point, Point], fraction: float) -> Array:
        first, second = (given.at(end) for end in ends)
        if len(first) != len(second):
            other = given.grid.describe(ends[0], given.axes)
            raise given.error(ends[1], f" has {len(second)} bins, but {len(first)} at {other}. Use the same bins.")
        if given.bins and (bins := given.bins(ends[0])) and sum(length > 1 for length in bins.shape) > 1:
            raise given.error(ends[0], " has several dimensions, but templates move along one. Give it at each point.")
        if role == "events":
            has_edges = self._edges is not None and len(self._edges) == len(first) + 1
            return morph(first, second, fraction, self._edges if has_edges else np.arange(len(first) + 1.0))  # type: ignore[arg-type]
        if role == "ratio" and len(first) > 1 and self._nominal:
            start, end, here = (self._nominal.find(p) for p in (*ends, point))
            if start is not None and end is not None and here is not None and len(here) == len(first):
                first, second = first[origins(start, here)], second[origins(end, here)]
        return first + fraction * (second - first)
