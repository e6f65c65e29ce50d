"""A value of the config, in any of its forms, as numbers at each point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from math import isfinite
from typing import NamedTuple

import numpy as np

from limitscan.config.document import from_python
from limitscan.config.values import (
    AnyValue,
    ArrayValue,
    ByAxis,
    FormulaValue,
    Numbers,
    PythonValue,
    RootValue,
    TableValue,
    read_numbers,
)
from limitscan.errors import InputError, located
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.files.arrays import open_arrays
from limitscan.inputs.files.functions import open_script
from limitscan.inputs.files.root.histograms import open_root
from limitscan.inputs.files.root.th1 import Histogram
from limitscan.inputs.files.tables.values import axis_columns, numbers_in, rows_by_point
from limitscan.inputs.points.grid import Grid, Key, Point, as_number
from limitscan.model.formula import evaluate, names_in, parse
from limitscan.model.spec import Array
from limitscan.words import suggestion

Lookup = Callable[[Point], Array | None]


class Bins(NamedTuple):
    """The shape of a histogram or array before it was flattened, and a histogram's edges along each dimension."""

    shape: tuple[int, ...]
    edges: tuple[Array, ...] = ()


@dataclass
class Values:
    """Numbers that depend on some of the scan's `axes`. `find` gives None at a point that they do not cover."""

    where: str
    grid: Grid
    axes: tuple[str, ...]
    find: Lookup
    percent: bool = False
    bins: Callable[[Point], Bins | None] | None = None  # where the numbers come from histograms or arrays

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
        key = ("rows", table, grid, *value.where.items(), None, *columns.items())
        by_point = context.sources.once(key, lambda: rows_by_point(table, value.where, columns, grid))
        numbers, percent = numbers_in(table, [row for rows in by_point.values() for row in rows], value.column)
    numbers = numbers * value.scale
    entries, start = {}, 0
    for coordinates, rows in by_point.items():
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
    table, memo = context.tables.read(value, value.column), context.sources.memo
    if memo.setdefault(("axes checked", id(table), *unused), values) is not values:
        return
    titles = (
        *context.tables.columns_in_use(value.table),
        value.column,
        *value.where,
        *value.axes.values(),
        *values.axes,
    )
    for column in sorted(set(range(len(table.header))).difference(map(table.find, titles))):
        for name in unused:
            axis, title = context.grid.axes[name], table.title(column)
            could_count_rows = axis.is_numeric and all(
                float(c).is_integer() and 0 <= float(c) <= len(table.rows) for c in axis.spellings
            )
            if not could_count_rows and set(map(axis.find, table.texts(column))) >= set(axis.spellings):
                question = f"is {table.header[column] or f'column {title}'} the axis {name}?"
                raise InputError(f'{values.where}: {question} Then add axes: {{{name}: "{title}"}}.')


def histogram_at(value: RootValue, where: str, context: Context, point: Point, *, unroll: bool = False) -> Histogram:
    sources = context.sources
    path = sources.path(context.grid.fill(value.root, point))
    with located(where):
        file = open_root(path, sources)
        return (file.unrolled if unroll else file.histogram)(context.grid.fill(value.histogram, point))


def _from_root(value: RootValue, where: str, context: Context, part: Callable[[Histogram], Array]) -> Values:
    axes = context.grid.axes_in(value.root + value.histogram)

    def at(point: Point) -> Histogram:
        return histogram_at(value, where, context, point, unroll=True)

    def bins(point: Point) -> Bins:
        edges = at(point).all_edges
        return Bins(tuple(len(axis) - 1 for axis in edges), edges)

    return Values(where, context.grid, axes, lambda point: part(at(point)) * value.scale, bins=bins)


def array_at(value: ArrayValue, where: str, context: Context, point: Point) -> Array:
    grid, sources = context.grid, context.sources
    with located(where):
        file = open_arrays(sources.path(grid.fill(value.array, point)), sources)
        numbers = file.array(name := value.name and grid.fill(value.name, point))
        for index in np.argwhere(~np.isfinite(numbers))[:1].tolist():
            raise InputError(f"{file.label}: {name or 'the array'}{index} is not a finite number. Fill it in.")
    return numbers


def _from_array(value: ArrayValue, where: str, context: Context) -> Values:
    axes = context.grid.axes_in(value.array + (value.name or ""))
    of_key = cache(lambda *key: array_at(value, where, context, dict(zip(axes, key, strict=True))))

    def at(point: Point) -> Array:
        return of_key(*(point[axis] for axis in axes))

    return Values(where, context.grid, axes, lambda p: at(p).ravel() * value.scale, bins=lambda p: Bins(at(p).shape))


def bind_histogram_errors(value: RootValue, where: str, context: Context, *, only_stored: bool = False) -> Values:
    """Return a histogram's errors. ROOT reports sqrt(content) where none were stored; `only_stored` makes those 0."""

    def errors(histogram: Histogram) -> Array:
        if not np.isfinite(histogram.errors).all():
            raise InputError(f"{where}: an error of {value.histogram} is not a finite number. Add mc_errors: false.")
        return 0 * histogram.errors if only_stored and not histogram.errors_are_stored else histogram.errors

    return _from_root(value, where, context, errors)


def coordinates_at(context: Context, point: Point) -> dict[str, float]:
    """Return the value of each numeric axis and derived name."""
    return {name: float(evaluate(expression, point)) for name, expression in context.coordinates.items()}


def _from_formula(value: FormulaValue, where: str, context: Context) -> Values:
    with located(where):
        expression = parse(value.formula, context.coordinates)

    def find(point: Point) -> Array:
        number = evaluate(expression, point)
        if not isfinite(number):
            raise InputError(f"{where}: {value.formula} is not finite at {context.grid.describe(point)}.")
        return np.array([number])

    return Values(where, context.grid, tuple(a for a in context.grid.axes if a in names_in(expression)), find)


def _from_function(value: PythonValue, where: str, context: Context) -> Values:
    grid, sources = context.grid, context.sources
    sources.is_volatile |= value.depends is None
    coordinates = {axis: axis for axis in grid.axes} | context.coordinates
    with located(where):
        script = open_script(sources.path(value.python), sources)
        taken, call = script.function(value.function, coordinates)
    used = {axis for name in taken for axis in names_in(coordinates[name])}
    axes = tuple(axis for axis in grid.axes if axis in used)
    where, returned = f"{where} ({script.label}, {value.function})", dict[Key, Numbers]()

    def numbers_at(point: Point) -> Numbers:
        key, described = tuple([point[axis] for axis in axes]), grid.describe(point, axes)
        for name in value.depends or ():
            with located(where):
                sources.note(sources.path(grid.fill(name, point)))
        if key not in returned:
            arguments = {name: from_python(evaluate(coordinates[name], point)) for name in taken}
            with located(where.rpartition(" (")[0]):
                result = from_python(call(arguments, described))
            try:
                returned[key] = read_numbers(result)
            except ValueError as error:
                problem = "it returns nothing" if result is None else error
                raise InputError(f"{where} at {described}: {problem}.") from None
        return returned[key]

    percent = numbers_at(grid.points[0]).percent

    def find(point: Point) -> Array:
        numbers = numbers_at(point)
        if numbers.percent != percent:
            raise InputError(f"{where} returns percentages at some points and plain numbers at others. Choose one.")
        return np.array(numbers.numbers)

    named = grid.axes_in("".join(value.depends or ()))
    return Values(where, grid, tuple(dict.fromkeys([*axes, *named])), find, percent)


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
        case ArrayValue():
            return _from_array(value, where, context)
        case FormulaValue():
            return _from_formula(value, where, context)
        case PythonValue():
            return _from_function(value, where, context)


def bind_absolute(value: AnyValue, where: str, context: Context) -> Values:
    """Return a value for which a percentage has no meaning."""
    values = bind(value, where, context)
    if values.percent:
        raise InputError(f"{where} cannot be a percentage. Give plain numbers.")
    return values
