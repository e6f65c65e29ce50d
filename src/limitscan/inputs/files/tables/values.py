"""A table's rows as coordinates and numbers: which rows belong to each point, and in what order."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from limitscan.config.caps import MAX_BINS
from limitscan.config.points import Listing
from limitscan.config.values import TableValue, read_number
from limitscan.errors import InputError
from limitscan.inputs.files.tables.rows import check_no_slip, check_no_total, selected_rows
from limitscan.inputs.files.tables.table import Table, fold
from limitscan.inputs.points.grid import Grid, Key, as_number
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


def coordinates_in(
    table: Table, rows: Sequence[int], where: dict[str, str], columns: dict[str, int], grid: Grid
) -> Listing:
    """Return the coordinates of the rows that `where` has picked."""
    picking = {table.column(title): label for title, label in where.items()}
    cells = [table.cells(rows, column) for column in columns.values()]
    for (name, column), texts in zip(columns.items(), cells, strict=True):
        axis, distinct = grid.axes[name], dict.fromkeys(texts)
        for text in distinct:
            if not text or (axis.is_numeric and axis.find(text) is None and as_number(text) is None):
                place = table.place(rows[texts.index(text)], column)
                raise InputError(f"{place}: {text!r} is not a value of {name}. Fill it in, or remove the row.")
        if not axis.is_numeric:
            taken = {text for text in distinct if axis.find(text) is not None}
            others = {key: table.labels(key).standing_for(label) for key, label in picking.items()}
            check_no_slip(
                table, [r for r, text in zip(rows, texts, strict=True) if text in taken], column, taken, others
            )
    table.picked_by.update(dict.fromkeys(columns.values()))
    return Listing(tuple(columns), list(zip(*cells, strict=True)) if cells else [()] * len(rows))


def numbers_in(table: Table, rows: Sequence[int], title: str) -> tuple[Array, bool]:
    """Return the rows' numbers in a column, and whether they are percentages."""
    column = table.column(title)
    table.note_use(rows)
    if (plain := table.plain_numbers(rows, column)) is not None:
        return plain, False
    read: dict[str, tuple[float, bool]] = {}
    texts = table.cells(rows, column)
    for text in dict.fromkeys(texts):
        try:
            read[text] = read_number(text)
        except ValueError:
            problem = f"{text!r} is not a finite number." if text else "the cell is empty. Write 0 if that is meant."
            raise InputError(f"{table.place(rows[texts.index(text)], column)}: {problem}") from None
    units = {percent for _, percent in read.values()}
    if len(units) > 1:
        raise InputError(f"{table.label}: column {title} mixes percentages and plain numbers. Choose one.")
    return np.array([read[text][0] for text in texts]), True in units


def _in_bin_order(table: Table, rows: list[int], column: int) -> list[int]:
    """Return one point's rows, by their `bin` column where that holds numbers."""
    bins = table.cells(rows, column)
    numbers = [as_number(text) for text in bins]
    first: dict[float | str | None, int] = {}
    for row, name in zip(rows, bins if None in numbers else numbers, strict=True):
        if first.setdefault(name, row) != row:
            raise InputError(
                f"{table.place(row, column)}: this bin comes twice for one point. Pick rows with where or axes."
            )
    return rows if None in numbers else [row for _, row in sorted(zip(numbers, rows, strict=True))]


def _check_no_bin_is_skipped(table: Table, rows_by_key: Iterable[Sequence[int]], column: int) -> None:
    """Refuse a table that leaves out a point's empty bins: the others would be taken for their neighbours."""
    by_bins = {tuple(table.cells(rows, column)): rows for rows in rows_by_key}
    every_bin = list(dict.fromkeys(name for bins in sorted(by_bins, key=len, reverse=True) for name in bins))
    for bins, rows in by_bins.items():
        for row, name, expected in zip(rows, bins, every_bin, strict=False):
            if name != expected:
                raise InputError(
                    f"{table.place(row, column)}: bin {name} stands where other points have bin {expected}. "
                    "Give each point a row for each bin, also for an empty one."
                )


def _check_no_row_is_repeated(table: Table, rows_by_key: Collection[Sequence[int]]) -> None:
    """Refuse a row that was pasted twice, where it gives its point one bin more than the others have."""
    fewest = min(map(len, rows_by_key))
    for rows in (rows for rows in rows_by_key if len(rows) == fewest + 1):
        first: dict[tuple[str, ...], int] = {}
        repeats = [row for row in rows if first.setdefault(tuple(table.row(row)), row) != row]
        if len(repeats) == 1:
            raise InputError(f"{table.place(repeats[0])} repeats an earlier row. Remove it, or add a column `bin`.")


def rows_by_point(table: Table, where: dict[str, str], columns: dict[str, int], grid: Grid) -> dict[Key, list[int]]:
    rows, bin_column = selected_rows(table, where), table.find("bin")
    if not columns and len(rows) > MAX_BINS:
        raise InputError(f"{table.label} has more bins than the limit of {MAX_BINS:,}. Merge bins.")
    positions = grid.positions(coordinates_in(table, rows, where, columns, grid))
    by_key = {key: [rows[position] for position in found] for key, found in positions.items()}
    binned = [key for key, found in by_key.items() if len(found) > 1]
    for key in binned:
        check_no_total(table, by_key[key])
    if binned and bin_column is None:
        _check_no_row_is_repeated(table, by_key.values())
    if binned and bin_column is not None:
        by_key |= {key: _in_bin_order(table, by_key[key], bin_column) for key in binned}
        _check_no_bin_is_skipped(table, by_key.values(), bin_column)
    return by_key
