"""A value of the config, in any of its forms, as numbers at each point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from math import isfinite

import numpy as np

from limitscan.config.values import AnyValue, ByAxis, FormulaValue, Numbers, RootValue, TableValue
from limitscan.errors import InputError, located
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.files.root import open_root
from limitscan.inputs.files.tables.table import fold
from limitscan.inputs.files.tables.values import axis_columns, numbers_in, rows_by_point
from limitscan.inputs.files.th1 import Histogram
from limitscan.inputs.points.grid import Grid, Key, Point, as_number
from limitscan.model.formula import evaluate, names_in, parse
from limitscan.model.spec import Array
from limitscan.words import suggestion

Lookup = Callable[[Point], Array | None]


@dataclass
class Values:
    """Numbers that depend on some of the scan's `axes`. `find` gives None at a point that they do not cover."""

    where: str
    grid: Grid
    axes: tuple[str, ...]
    find: Lookup
    percent: bool = False
    edges: Lookup | None = None  # of the bins, where the numbers come from histograms

    def at(self, point: Point) -> Array:
        numbers = self.find(point)
        if numbers is None:
            raise InputError(
                f"{self.where} has nothing for {self.grid.describe(point, self.axes)}. Add it, or leave that point out."
            )
        return numbers

    def place(self, point: Point) -> str:
        return f"{self.where} at {self.grid.describe(point, self.axes)}" if self.axes else self.where

    def error(self, point: Point, problem: str) -> InputError:
        return InputError(self.place(point) + problem)

    def one(self, point: Point) -> float:
        numbers = self.at(point)
        if len(numbers) != 1:
            raise self.error(point, f" has {len(numbers)} numbers, but needs one for each point.")
        return float(numbers[0])


def _by_key(axes: Sequence[str], entries: dict[Key, Array]) -> Lookup:
    return lambda point: entries.get(tuple([point[axis] for axis in axes]))


def _by_axis(value: ByAxis, where: str, grid: Grid) -> Values:
    if len(grid.axes) != 1:
        raise InputError(
            f"{where}: numbers by mass need a scan with one axis, not {', '.join(grid.axes) or 'none'}. Use a table."
        )
    ((name, axis),) = grid.axes.items()
    entries: dict[Key, Array] = {}
    for written, numbers in value.entries.items():
        coordinate = axis.find(written)
        if coordinate is None and axis.is_numeric and as_number(written) is None:
            keys = ["yields", "mc_errors", "uncertainties", "table", "up", "down", "relative", "sigma"]
            raise InputError(f"{where}: {written} is neither a value of {name} nor a key. {suggestion(written, keys)}")
        if (coordinate,) in entries:
            raise InputError(f"{where} gives {name} {written} twice. Remove one.")
        if coordinate is not None:
            entries[coordinate,] = np.array(numbers)
    return Values(where, grid, (name,), _by_key([name], entries), value.percent)


def _from_table(value: TableValue, where: str, context: Context) -> Values:
    grid = context.grid
    with located(where):
        table = context.tables.read(value, value.column)
        columns = axis_columns(table, value, grid)
        memo, key = context.sources.memo, ("rows", id(table), grid, *value.where.items(), None, *columns.items())
        if key not in memo:
            memo[key] = rows_by_point(table, value.where, columns, grid)
        numbers, percent = numbers_in(table, [row for rows in memo[key].values() for row in rows], value.column)
    numbers = numbers * value.scale
    entries, start = {}, 0
    for coordinates, rows in memo[key].items():
        entries[coordinates] = numbers[start : (start := start + len(rows))]
    return Values(f"{where} ({table.label})", grid, tuple(columns), _by_key(tuple(columns), entries), percent)


def _from_tables(value: TableValue, where: str, context: Context) -> Values:
    """Return the values of one table or, where its name holds an axis, of one table for each point."""
    grid = context.grid
    of_file = cache(lambda name: _from_table(value.in_file(name), where, context))
    if not grid.axes_in(value.table):
        return of_file(value.table)
    percent = of_file(grid.fill(value.table, grid.points[0])).percent

    def find(point: Point) -> Array | None:
        values = of_file(grid.fill(value.table, point))
        if values.percent != percent:
            raise InputError(f"{values.where}: some of these tables hold percentages and some do not. Choose one.")
        return values.find(point)

    return Values(where, grid, tuple(grid.axes), find, percent)


def check_no_axis_is_overlooked(value: TableValue, values: Values, context: Context) -> None:
    """Refuse a signal's table that has an axis under another name: its rows would be bins, the same at every point."""
    unused = [name for name, axis in context.grid.axes.items() if name not in values.axes and len(axis.spellings) > 1]
    if not unused:
        return
    table = context.tables.read(value, value.column)
    taken = {fold(title) for title in (*context.tables.columns_in_use(value.table), *value.axes.values(), *values.axes)}
    for column, title in enumerate(table.header):
        for name in unused if title and fold(title) not in taken else ():
            axis = context.grid.axes[name]
            could_count_rows = set(axis.spellings) <= set(range(len(table.rows) + 1))
            if not could_count_rows and set(map(axis.find, table.texts(column))) >= set(axis.spellings):
                raise InputError(f'{values.where}: is {title} the axis {name}? Then add axes: {{{name}: "{title}"}}.')


def histogram_at(value: RootValue, where: str, context: Context, point: Point) -> Histogram:
    sources = context.sources
    path = sources.path(context.grid.fill(value.root, point))
    with located(where):
        return open_root(path, sources).histogram(context.grid.fill(value.histogram, point))


def _from_root(value: RootValue, where: str, context: Context, part: Callable[[Histogram], Array]) -> Values:
    axes = context.grid.axes_in(value.root + value.histogram)

    def at(point: Point) -> Histogram:
        return histogram_at(value, where, context, point)

    return Values(where, context.grid, axes, lambda point: part(at(point)) * value.scale, edges=lambda p: at(p).edges)


def bind_histogram_errors(value: RootValue, where: str, context: Context, *, only_stored: bool = False) -> Values:
    """Return a histogram's errors. ROOT reports sqrt(content) where none were stored; `only_stored` makes those 0."""

    def errors(histogram: Histogram) -> Array:
        if not np.isfinite(histogram.errors).all():
            raise InputError(f"{where}: an error of {value.histogram} is not a finite number. Add mc_errors: false.")
        return 0 * histogram.errors if only_stored and not histogram.errors_are_stored else histogram.errors

    return _from_root(value, where, context, errors)


def _from_formula(value: FormulaValue, where: str, context: Context) -> Values:
    with located(where):
        expression = parse(value.formula, context.coordinates)

    def find(point: Point) -> Array:
        number = evaluate(expression, point)
        if not isfinite(number):
            raise InputError(f"{where}: {value.formula} is not finite at {context.grid.describe(point)}.")
        return np.array([number])

    return Values(where, context.grid, tuple(a for a in context.grid.axes if a in names_in(expression)), find)


def bind(value: AnyValue, where: str, context: Context) -> Values:
    """Return the numbers that a value stands for. `where` is its key in the config."""
    match value:
        case Numbers():
            numbers = np.array(value.numbers)
            return Values(where, context.grid, (), lambda _: numbers, value.percent)
        case ByAxis():
            return _by_axis(value, where, context.grid)
        case TableValue():
            return _from_tables(value, where, context)
        case RootValue():
            return _from_root(value, where, context, lambda histogram: histogram.values)
        case FormulaValue():
            return _from_formula(value, where, context)


def bind_absolute(value: AnyValue, where: str, context: Context) -> Values:
    """Return a value for which a percentage has no meaning."""
    values = bind(value, where, context)
    if values.percent:
        raise InputError(f"{where} cannot be a percentage. Give plain numbers.")
    return values
