"""A table's rows as coordinates and numbers: which rows belong to each point, and in what order."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from limitscan.config.points import Listing
from limitscan.config.values import TableValue, read_number
from limitscan.errors import InputError
from limitscan.inputs.grid import Grid, Key, as_number
from limitscan.inputs.tables import Table, fold, selected_rows
from limitscan.model.spec import Array
from limitscan.words import suggestion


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


def rows_by_point(table: Table, value: TableValue, columns: dict[str, int], grid: Grid) -> dict[Key, list[int]]:
    rows, bin_column = selected_rows(table, value.where), table.find("bin")
    by_key = {
        key: _in_bin_order(table, [rows[i] for i in found], bin_column) if len(found) > 1 else [rows[found[0]]]
        for key, found in grid.positions(coordinates_in(table, rows, columns, grid)).items()
    }
    if bin_column is not None and any(len(rows) > 1 for rows in by_key.values()):
        _check_no_bin_is_skipped(table, by_key.values(), bin_column)
    return by_key
