"""A spectrum's edges and events, from the config, a table or a ROOT file."""

from io import StringIO

import numpy as np

from limitscan.config.caps import MAX_BINS
from limitscan.config.points import Range
from limitscan.config.spectra import AnyEdges, EdgeTable, EventTable
from limitscan.config.values import Numbers, RootValue, TableValue
from limitscan.errors import InputError, located
from limitscan.inputs.reader import Context
from limitscan.inputs.table_formats import read_table
from limitscan.inputs.table_values import numbers_in
from limitscan.inputs.tables import fold, selected_rows
from limitscan.inputs.values import histogram_at
from limitscan.model.spec import Array

_ROUNDING = 0.02  # of a bin's width: what printing may have done to a centre or an edge


def _column(given: EdgeTable | EventTable, title: str, context: Context) -> Array:
    table = read_table(context.sources.path(given.table), given, context.sources, title)
    rows = selected_rows(table, given.where)
    if len(rows) > 1 and any(fold(cell) in ("total", "sum") for cell in table.rows[rows[-1]]):
        raise InputError(f"{table.label}, line {table.lines[rows[-1]]} is a total. Remove it.")
    numbers, percent = numbers_in(table, rows, TableValue(table=given.table, column=title, scale=given.scale))
    if percent:
        raise InputError(f"{table.label}: column {title} holds percentages. Give plain numbers.")
    return numbers


def _edges_in_table(given: EdgeTable, context: Context) -> Array:
    if given.centres is None:
        low, high = (_column(given, title or "", context) for title in (given.low, given.high))
        for index in np.flatnonzero(np.abs(low[1:] - high[:-1]) > _ROUNDING * np.abs(high - low)[1:]):
            raise InputError(
                f"bin {index + 1} ends at {high[index]:g}, but the next starts at {low[index + 1]:g}. "
                "Give every bin, also an empty one, in rising order."
            )
        return np.append(low, high[-1])
    centres = _column(given, given.centres, context)
    even, step = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
    if not step > 0 or np.abs(centres - even).max() > _ROUNDING * step:
        raise InputError(
            f"the centres in {given.table} do not rise in even steps. Give every bin, also an empty one, in rising "
            "order; or name the columns of the bins' low and high edges."
        )
    return np.linspace(centres[0] - step / 2, centres[-1] + step / 2, len(centres) + 1)


def _edges_as_written(given: AnyEdges, where: str, context: Context) -> Array:
    if isinstance(given, RootValue):
        edges = histogram_at(given, where, context, context.grid.points[0]).edges
        assert edges is not None
        return edges * given.scale
    with located(where):
        if isinstance(given, EdgeTable):
            return _edges_in_table(given, context)
        if not isinstance(given, Range):
            return np.array(given.numbers)
        if given.length() > MAX_BINS:
            raise InputError(f"there are more bins than the limit of {MAX_BINS:,}. Take larger steps.")
        edges = np.array(given.spellings(), float)
        if len(edges) < 2 or not np.isclose(edges[-1], given.to, rtol=1e-9, atol=0):
            raise InputError(f"steps of {given.step} from {given.start:g} do not end at {given.to:g}. Change one.")
        return edges


def read_edges(given: AnyEdges, where: str, context: Context) -> Array:
    edges = _edges_as_written(given, where, context)
    for index in np.flatnonzero(np.diff(edges) <= 0):
        raise InputError(f"{where}: {edges[index + 1]:g} comes after {edges[index]:g}. The edges must rise.")
    return edges


def _one_number_a_line(given: EventTable, context: Context) -> Array:
    text = context.sources.text(context.sources.path(given.table))
    lines = (line.partition("#")[0].strip() for line in StringIO(text, newline=None))
    numbers = []
    for position, line in enumerate(lines, 1):
        try:
            numbers += [float(line)] if line else []
        except ValueError:
            numbers.append(np.nan)
        if line and not np.isfinite(numbers[-1]):
            raise InputError(
                f"{given.table}, line {position}: {line[:40]!r} is not one finite number with a decimal point. "
                "If the file has a header, name the events' `column`."
            )
    if not numbers:
        raise InputError(f"{given.table} is empty. If no event was seen, write events: [].")
    return np.array(numbers) * given.scale


def read_events(given: Numbers | EventTable, where: str, context: Context) -> Array:
    """Return the events' values, sorted."""
    with located(where):
        if isinstance(given, Numbers):
            return np.sort(np.array(given.numbers, float))
        if given.where and given.column is None:
            raise InputError("column is missing. Name the column that holds the events' values.")
        return np.sort(_column(given, given.column, context) if given.column else _one_number_a_line(given, context))
