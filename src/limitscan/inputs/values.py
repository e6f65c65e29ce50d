"""A value of the config, in any of its forms, as numbers at each point."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from math import isfinite
from pathlib import Path

import numpy as np

from limitscan.config.base import suggestion
from limitscan.config.points import Listing
from limitscan.config.values import AnyValue, ByAxis, FormulaValue, Numbers, RootValue, TableValue, read_number
from limitscan.errors import InputError, located
from limitscan.inputs.grid import Grid, Key, Point, as_number
from limitscan.inputs.reader import Context
from limitscan.inputs.root import Histogram, open_root
from limitscan.inputs.tables import Table, fold, read_table, selected_rows
from limitscan.model.formula import evaluate, names_in, parse
from limitscan.model.spec import Array

Lookup = Callable[[Point], Array | None]


@dataclass
class Values:
    """Numbers that depend on some of the scan's `axes`. `find` gives None at a point that they do not cover."""

    where: str
    grid: Grid
    axes: tuple[str, ...]
    find: Lookup
    percent: bool = False

    def at(self, point: Point) -> Array:
        numbers = self.find(point)
        if numbers is None:
            raise InputError(
                f"{self.where} has nothing for {self.grid.describe(point, self.axes)}. Add it, or leave that point out."
            )
        return numbers

    def error(self, point: Point, problem: str) -> InputError:
        return InputError(f"{self.where}{f' at {self.grid.describe(point, self.axes)}' if self.axes else ''}{problem}")

    def one(self, point: Point) -> float:
        numbers = self.at(point)
        if len(numbers) != 1:
            raise self.error(point, f" has {len(numbers)} numbers, but needs one for each point.")
        return float(numbers[0])


def _by_key(axes: Sequence[str], entries: dict[Key, Array]) -> Lookup:
    return lambda point: entries.get(tuple([point[axis] for axis in axes]))


def _by_axis(value: ByAxis, where: str, grid: Grid) -> Values:
    if len(grid.axes) != 1:
        raise InputError(f"{where}: numbers by mass need a scan with one axis, not {len(grid.axes)}. Use a table.")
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


def axis_columns(table: Table, value: TableValue, grid: Grid) -> dict[str, int]:
    """Return the column of each axis that has one."""
    for axis in value.axes:
        if axis not in grid.axes:
            raise InputError(f"axes: {axis} is not an axis. {suggestion(axis, grid.axes)}")
    columns = {axis: table.column(title) for axis, title in value.axes.items()}
    for axis in (axis for axis in grid.axes if axis not in columns):
        found = table.find(axis)
        if found is not None and (table.header[found] == axis or table.header[found] not in grid.axes):
            columns[axis] = found
            continue
        # Without its column an axis broadcasts, and each mass's row would be taken for a bin.
        for position, title in enumerate(table.header):
            is_taken = title in value.where or title in grid.axes or position in columns.values()
            if not is_taken and re.fullmatch(rf"{re.escape(fold(axis))}(?: ?[\[(/].*|[ _][kmgt]?ev)", fold(title)):
                raise InputError(f'{table.label}: is {title} the axis {axis}? Then add axes: {{{axis}: "{title}"}}.')
    return columns


def coordinates_in(table: Table, rows: Sequence[int], columns: dict[str, int], grid: Grid) -> Listing:
    """Return the rows' coordinates."""
    cells = [[table.cell(row, column) for row in rows] for column in columns.values()]
    for (axis, column), texts in zip(columns.items(), cells, strict=True):
        is_numeric = grid.axes[axis].is_numeric
        for text in dict.fromkeys(texts):
            if not text or (is_numeric and grid.axes[axis].find(text) is None and as_number(text) is None):
                place = table.place(rows[texts.index(text)], column)
                raise InputError(f"{place}: {text!r} is not a value of {axis}. Fill it in, or remove the row.")
    return Listing(tuple(columns), list(zip(*cells, strict=True)) if cells else [()] * len(rows))


def numbers_in(table: Table, rows: Sequence[int], value: TableValue) -> tuple[Array, bool]:
    """Return the rows' numbers, and whether they are percentages."""
    column = table.column(value.column)
    if (plain := table.plain_numbers(rows, column)) is not None:
        return np.array(plain) * value.scale, False
    read: dict[str, tuple[float, bool]] = {}
    texts = [table.cell(row, column) for row in rows]
    for text in dict.fromkeys(texts):
        try:
            read[text] = read_number(text)
        except ValueError:
            problem = f"{text!r} is not a finite number." if text else "the cell is empty. Write 0 if that is meant."
            raise InputError(f"{table.place(rows[texts.index(text)], column)}: {problem}") from None
    units = {percent for _, percent in read.values()}
    if len(units) > 1:
        raise InputError(f"{table.label}: column {value.column} mixes percentages and plain numbers. Choose one.")
    return np.array([read[text][0] for text in texts]) * value.scale, True in units


def _in_bin_order(table: Table, rows: list[int], column: int | None) -> list[int]:
    """Return one point's rows, by their `bin` column where that holds numbers."""
    if any(fold(cell) in ("total", "sum") for cell in set(table.rows[rows[-1]]) - set(table.rows[rows[0]])):
        raise InputError(f"{table.label}, line {table.lines[rows[-1]]} is a total, not a bin. Remove it.")
    if column is None:
        return rows
    bins = [table.cell(row, column) for row in rows]
    if len(set(bins)) < len(bins):
        row = next(row for position, row in enumerate(rows) if bins[position] in bins[:position])
        raise InputError(
            f"{table.place(row, column)}: this bin comes twice for one point. Pick rows with where or axes."
        )
    numbers = [as_number(text) for text in bins]
    return rows if None in numbers else [row for _, row in sorted(zip(numbers, rows, strict=True))]


def _check_no_bin_is_skipped(table: Table, rows_by_key: Iterable[list[int]], column: int) -> None:
    """Refuse a table that leaves out a point's empty bins: the others would be taken for their neighbours."""
    by_bins = {tuple([table.cell(row, column) for row in rows]): rows for rows in rows_by_key}
    every_bin = list(dict.fromkeys(name for bins in sorted(by_bins, key=len, reverse=True) for name in bins))
    for bins, rows in by_bins.items():
        for row, name, expected in zip(rows, bins, every_bin, strict=False):
            if name != expected:
                raise InputError(
                    f"{table.place(row, column)}: bin {name} stands where other points have bin {expected}. "
                    "Give each point a row for each bin, also for an empty one."
                )


def _rows_by_key(table: Table, value: TableValue, columns: dict[str, int], grid: Grid) -> dict[Key, list[int]]:
    rows, bin_column = selected_rows(table, value.where), table.find("bin")
    by_key = {
        key: _in_bin_order(table, [rows[i] for i in found], bin_column) if len(found) > 1 else [rows[found[0]]]
        for key, found in grid.positions(coordinates_in(table, rows, columns, grid)).items()
    }
    if bin_column is not None and any(len(rows) > 1 for rows in by_key.values()):
        _check_no_bin_is_skipped(table, by_key.values(), bin_column)
    return by_key


def _from_table(value: TableValue, path: Path, where: str, context: Context) -> Values:
    grid = context.grid
    with located(where):
        table = read_table(path, value, context.sources, value.column)
        columns = axis_columns(table, value, grid)
        memo, key = context.sources.memo, ("rows", id(table), grid, *value.where.items(), None, *columns.items())
        if key not in memo:
            memo[key] = _rows_by_key(table, value, columns, grid)
        numbers, percent = numbers_in(table, [row for rows in memo[key].values() for row in rows], value)
    entries, start = {}, 0
    for coordinates, rows in memo[key].items():
        entries[coordinates] = numbers[start : (start := start + len(rows))]
    return Values(f"{where} ({table.label})", grid, tuple(columns), _by_key(tuple(columns), entries), percent)


def _from_tables(value: TableValue, where: str, context: Context) -> Values:
    """Return the values of one table or, where its name holds an axis, of one table for each point."""
    grid = context.grid
    of_file = cache(lambda name: _from_table(value, context.sources.path(name), where, context))
    if not grid.axes_in(value.table):
        return of_file(value.table)
    percent = of_file(grid.fill(value.table, grid.points[0])).percent

    def find(point: Point) -> Array | None:
        values = of_file(grid.fill(value.table, point))
        if values.percent != percent:
            raise InputError(f"{values.where}: some of these tables hold percentages and some do not. Choose one.")
        return values.find(point)

    return Values(where, grid, tuple(grid.axes), find, percent)


def histogram_at(value: RootValue, where: str, context: Context, point: Point) -> Histogram:
    sources = context.sources
    path = sources.path(context.grid.fill(value.root, point))
    with located(where):
        return open_root(path, sources).histogram(context.grid.fill(value.histogram, point))


def _from_root(value: RootValue, where: str, context: Context, part: Callable[[Histogram], Array]) -> Values:
    axes = context.grid.axes_in(value.root + value.histogram)
    return Values(
        where, context.grid, axes, lambda point: part(histogram_at(value, where, context, point)) * value.scale
    )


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
