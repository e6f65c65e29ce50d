"""A spectrum's edges and events, from the config, a table or a ROOT file."""

import re

import numpy as np

from limitscan.config.caps import MAX_BINS, MAX_TABLE_BYTES
from limitscan.config.points import Listing, Range
from limitscan.config.spectra import AnyEdges, AnyEvents, EdgeTable, EventTable
from limitscan.config.values import ArrayValue, Numbers, RootValue
from limitscan.errors import InputError, located
from limitscan.inputs.channels.binning import Rebinning
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.files.tables.rows import check_no_total, selected_rows
from limitscan.inputs.files.tables.table import check_size, plain_numbers
from limitscan.inputs.files.tables.values import numbers_in
from limitscan.inputs.points.grid import Grid
from limitscan.inputs.values import array_at, histogram_at
from limitscan.model.spec import Array

_ROUNDING = 0.02  # of a bin's width: what printing may have done to a centre or an edge


def _column(given: EdgeTable | EventTable, title: str, context: Context) -> Array:
    table = context.tables.read(given, title)
    rows = selected_rows(table, given.where)
    check_no_total(table, rows)
    table.lists_events |= isinstance(given, EventTable)
    numbers, percent = numbers_in(table, rows, title)
    if percent:
        raise InputError(f"{table.label}: column {title} holds percentages. Give plain numbers.")
    return numbers * given.scale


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


def read_rebinning(edges: Array, rebin: int | Numbers, where: str) -> Rebinning:
    if isinstance(rebin, int):
        return Rebinning(edges, np.arange(0, len(edges) - 1, rebin), len(edges) - 1)
    wanted = np.array(rebin.numbers)
    nearest = ((edges[:-1] + edges[1:]) / 2).searchsorted(wanted)
    for index in np.flatnonzero(np.abs(edges[nearest] - wanted) > _ROUNDING * np.diff(edges).min()):
        raise InputError(
            f"{where}: {wanted[index]:g} is not one of the edges. The nearest is {edges[nearest[index]]:g}."
        )
    for index in np.flatnonzero(np.diff(nearest) <= 0):
        raise InputError(f"{where}: {wanted[index + 1]:g} comes after {wanted[index]:g}. The edges must rise.")
    return Rebinning(edges, nearest[:-1], int(nearest[-1]))


def _one_number_a_line(given: EventTable, context: Context) -> Array:
    text = context.sources.text(context.sources.path(given.table), MAX_TABLE_BYTES)
    check_size(given.table, text.count("\n"))
    lines = list(map(str.strip, re.sub("#.*", "", text).split("\n")))
    if not any(lines):
        raise InputError(f"{given.table} is empty. If no event was seen, write events: [].")
    if (numbers := plain_numbers(list(filter(None, lines)))) is None:
        position = next(i for i, line in enumerate(lines) if line and plain_numbers([line]) is None)
        raise InputError(
            f"{given.table}, line {position + 1}: {lines[position][:40]!r} is not one finite number with a decimal "
            "point. If the file has a header, name the events' `column`."
        )
    return numbers * given.scale


def read_events(given: AnyEvents, where: str, context: Context) -> Array:
    """Return the events' values, sorted."""
    if isinstance(given, ArrayValue):
        events = array_at(given, where, context.on(Grid(Listing((), [()]))), {})
        if events.ndim > 1:
            raise InputError(f"{where}: {given.array} has {events.ndim} dimensions. Give one number for each event.")
        return np.sort(events * given.scale)
    with located(where):
        if isinstance(given, Numbers):
            return np.sort(np.array(given.numbers, float))
        if given.where and given.column is None:
            raise InputError("column is missing. Name the column that holds the events' values.")
        return np.sort(_column(given, given.column, context) if given.column else _one_number_a_line(given, context))
