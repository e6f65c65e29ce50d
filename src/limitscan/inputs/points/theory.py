"""Numbers with one value a point that are not part of a model: derived coordinates, `quantity` and `theories`."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from limitscan.config.figures import Earlier
from limitscan.config.points import Listing
from limitscan.config.scan import Theory
from limitscan.config.uncertainties import AnyUncertainty, Percentage, Relative, Sigma, UpDown
from limitscan.config.values import AnyValue, TableValue
from limitscan.errors import InputError, located
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.files.tables.rows import selected_rows
from limitscan.inputs.files.tables.table import Table
from limitscan.inputs.files.tables.values import axis_columns, coordinates_in, numbers_in
from limitscan.inputs.points.grid import Coordinate, Grid, Key, as_number
from limitscan.inputs.values import bind
from limitscan.model.formula import Expression, evaluate, parse
from limitscan.model.spec import Array


class TheoryCurve(NamedTuple):
    """A theory at each point, NaN beyond its table. Without an uncertainty, `low` and `high` are None."""

    values: Array
    low: Array | None = None
    high: Array | None = None


def read_derived(derived: Mapping[str, str], grid: Grid) -> dict[str, Expression]:
    """Return each numeric axis and each derived coordinate in terms of the axes."""
    known: dict[str, Expression] = {name: name for name, axis in grid.axes.items() if axis.is_numeric}
    for name, text in derived.items():
        with located(f"derived.{name}"):
            if name in grid.axes:
                raise InputError("this is already an axis. Choose another name.")
            known[name] = parse(text, known)
    return known


def coordinate_columns(context: Context) -> dict[str, list[Coordinate]]:
    """Return every axis and derived coordinate at each point."""
    grid = context.grid
    columns = {axis: [point[axis] for point in grid.points] for axis in grid.axes}
    arrays = {axis: np.array(column) for axis, column in columns.items()}
    for name, expression in context.coordinates.items():
        if name not in columns:
            values = np.broadcast_to(evaluate(expression, arrays), len(grid.points))
            for position in np.flatnonzero(~np.isfinite(values)):
                raise InputError(f"derived.{name} is not finite at {grid.describe(grid.points[position])}.")
            # Rounded, so that 0.3 - 0.1 and 0.4 - 0.2 are one value.
            columns[name] = [float(f"{value:.12g}") for value in values.tolist()]
    return columns


def _interpolate(nodes: Array, values: Array, targets: Array) -> Array:
    """Return values between the nodes, linear in their logarithm if all have one sign, and NaN outside."""
    sign = np.sign(values[0])
    if sign != 0 and (np.sign(values) == sign).all():
        return sign * np.exp(_linear(nodes, np.log(sign * values), targets))
    return _linear(nodes, values, targets)


def _linear(nodes: Array, values: Array, targets: Array) -> Array:
    varies = np.ptp(nodes, axis=0) > 0
    in_plane = np.isclose(targets[:, ~varies], nodes[0, ~varies], rtol=1e-9, atol=0).all(axis=1)
    nodes, targets = nodes[:, varies], targets[:, varies]
    between = np.full(len(targets), np.nan)
    if nodes.shape[1] == 1:
        order = np.argsort(nodes[:, 0])
        between = np.interp(targets[:, 0], nodes[order, 0], values[order], left=np.nan, right=np.nan)
    elif nodes.shape[1] > 1 and np.linalg.matrix_rank((nodes - nodes[0]) / np.ptp(nodes, axis=0)) == nodes.shape[1]:
        from scipy.interpolate import LinearNDInterpolator

        between = LinearNDInterpolator(nodes, values, rescale=True)(targets)
    return np.where(in_plane, between, np.nan)


def _nodes(table: Table, rows: list[int], listing: Listing, numbers: Array, grid: Grid) -> dict[Key, dict[Key, float]]:
    """Return the numbers by their text coordinates, and within those by their numeric ones."""
    axes = [grid.axes[name] for name in listing.axes]
    nodes: dict[Key, dict[Key, float]] = defaultdict(dict)
    for row, written, number in zip(rows, listing.rows, numbers.tolist(), strict=True):
        cells = list(zip(axes, written, strict=True))
        texts = tuple(axis.find(cell) or cell for axis, cell in cells if not axis.is_numeric)
        place = tuple(as_number(cell) or 0.0 for axis, cell in cells if axis.is_numeric)
        if nodes[texts].setdefault(place, number) != number:
            raise InputError(
                f"{table.place(row)}: a second value for the same point. Name each axis' column, as in axes: "
                f'{{{next(iter(grid.axes), "mass")}: "{table.title(0)}"}}, or pick rows with where.'
            )
    return nodes


def _at_points(listing: Listing, numbers: Array, nodes: dict[Key, dict[Key, float]], grid: Grid) -> Array:
    """Return each point's own row or, without one, what lies between the rows that have its text coordinates."""
    numeric = [axis for axis in listing.axes if grid.axes[axis].is_numeric]
    exact = grid.positions(listing)
    keys = [tuple([point[axis] for axis in listing.axes]) for point in grid.points]
    result = np.array([numbers[exact[key][0]] if key in exact else np.nan for key in keys])
    wanted: dict[Key, list[int]] = defaultdict(list)
    for position in np.flatnonzero(np.isnan(result)).tolist():
        wanted[tuple(grid.points[position][axis] for axis in listing.axes if axis not in numeric)].append(position)
    for texts, known in nodes.items():
        if positions := wanted.get(texts):
            targets = np.array([[grid.points[position][axis] for axis in numeric] for position in positions])
            result[positions] = _interpolate(np.array(list(known)), np.array(list(known.values())), targets)
    return result


def _from_table(value: TableValue, context: Context) -> tuple[Array, bool]:
    grid, table = context.grid, context.tables.read(value, value.column)
    selected, written = selected_rows(table, value.where), table.texts(table.column(value.column))
    rows = [row for row in selected if written[row] != "-"] or list(selected)  # HEPData's mark for no value
    listing = coordinates_in(table, rows, value.where, axis_columns(table, value, grid), grid)
    numbers, percent = numbers_in(table, rows, value.column)
    return value.scale * _at_points(listing, numbers, _nodes(table, rows, listing, numbers, grid), grid), percent


def _per_point(value: AnyValue, where: str, context: Context) -> tuple[Array, bool]:
    """Return one number for each point, and whether they are percentages."""
    if isinstance(value, TableValue) and not context.grid.axes_in(value.table):
        with located(where):
            return _from_table(value, context)
    values = bind(value, where, context)
    return np.array([values.one(point) for point in context.grid.points]), values.percent


def read_reference(value: AnyValue | None, context: Context) -> Array:
    """Return what μ = 1 stands for at each point."""
    grid = context.grid
    if value is None:
        return np.ones(len(grid.points))
    reference, _ = _per_point(value, "quantity.reference", context)
    for position in np.flatnonzero(~(reference > 0)):
        problem = (
            "lies outside its table, which is never extrapolated" if np.isnan(reference[position]) else "is not above 0"
        )
        raise InputError(f"quantity.reference at {grid.describe(grid.points[position])} {problem}.")
    return reference


def _band(values: Array, form: AnyUncertainty, where: str, context: Context) -> tuple[Array, Array]:
    if isinstance(form, UpDown):
        (up, up_percent), (down, down_percent) = (_per_point(v, where, context) for v in (form.up, form.down))
        up, down = values * (1 + up) if up_percent else up, values * (1 + down) if down_percent else down
        if ((np.minimum(up, down) > values) | (np.maximum(up, down) < values)).any():
            raise InputError(f"{where}: up and down are the band's edges, but the values lie outside them.")
        return down, up
    if not isinstance(form, Percentage | Relative | Sigma):
        raise InputError(f"{where}: write 5%, {{up: +8%, down: -6%}}, {{up: ..., down: ...}} or {{sigma: ...}}.")
    size, percent = _per_point(form.sigma if isinstance(form, Sigma) else form.relative, where, context)
    if isinstance(form, Percentage) and not percent:
        raise InputError(f"{where}: a bare number is ambiguous. Write 5%, {{relative: ...}} or {{sigma: ...}}.")
    width = size if isinstance(form, Sigma) and not percent else size * values
    return values - width, values + width


def read_theory(theory: Theory, where: str, context: Context) -> TheoryCurve:
    values, _ = _per_point(theory.values, f"{where}.values", context)
    if np.isnan(values).all():
        raise InputError(f"{where}.values: the table covers none of the points. Are its coordinates in another unit?")
    for position in np.flatnonzero(values < 0):
        raise InputError(f"{where}.values is negative at {context.grid.describe(context.grid.points[position])}.")
    if theory.uncertainty is None:
        return TheoryCurve(values)
    one, other = _band(values, theory.uncertainty, f"{where}.uncertainty", context)
    return TheoryCurve(values, np.maximum(np.minimum(one, other), 0), np.maximum(one, other))


def read_earlier(given: Earlier, context: Context) -> dict[str, list[float]]:
    """Return the columns `x`, `y` and perhaps `y_high`, in the order of the table's rows."""
    table = context.tables.read(given, given.y)
    rows = selected_rows(table, given.where)
    columns = {"x": (given.x, given.x_scale), "y": (given.y, given.scale), "y_high": (given.y_high, given.scale)}
    return {
        key: (scale * numbers_in(table, rows, title)[0]).tolist() for key, (title, scale) in columns.items() if title
    }
