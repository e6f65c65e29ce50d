"""A table of points: which of its columns are axes."""

import re
from collections.abc import Sequence

from limitscan.config.points import Listing, check_count
from limitscan.config.values import TableFile
from limitscan.errors import InputError
from limitscan.inputs.files.tables.reading import Tables
from limitscan.inputs.files.tables.rows import check_no_total, selected_rows
from limitscan.inputs.files.tables.table import Table, bare, fold
from limitscan.inputs.points.grid import as_number

# Titles of remarks, of data, and those that pandas gives to its index.
_NO_AXIS = re.compile(
    r"(?:comment|note|remark|description)s?|n?(?:.*[ _])?(?:data|obs|observed|measured)(?:[ _].*)?"
    r"|unnamed: \d+|__index_level_\d+__|"
)


def _count(table: Table, rows: Sequence[int], columns: Sequence[int]) -> int:
    """Return how many points these columns tell apart."""
    return len(set(zip(*(table.cells(rows, column) for column in columns), strict=True)))


def _is_prose(cells: Sequence[str]) -> bool:
    """Tell remarks, which are missing in some rows or run to several words, from the names of models."""
    return all(as_number(cell) is None for cell in cells) and any(not cell or cell.count(" ") > 1 for cell in cells)


def _axis_columns(table: Table, rows: Sequence[int], free: list[int], *, has_values: bool) -> list[int]:
    """Return the `free` columns without remarks. In a table with values, only the first that tell the points apart."""
    choices = [[column for column in free if not _is_prose(table.cells(rows, column))], free]
    if has_values:
        choices[:0] = [choices[0][:count] for count in range(1, len(choices[0]))]
    every_point = _count(table, rows, free)
    return next(choice for choice in choices if choice == free or _count(table, rows, choice) == every_point)


def _may_be_data(table: Table, rows: Sequence[int], column: int, free: list[int], *, has_values: bool) -> bool:
    """Return whether a column is no mass, and has numbers that the points do not need, or counts beside values."""
    numbers = table.plain_numbers(rows, column)
    if numbers is None or len(free) == 1 or table.header[column][0] in "mM":
        return False
    is_needed = _count(table, rows, [other for other in free if other != column]) < _count(table, rows, free)
    return not is_needed or (has_values and bool((numbers == abs(numbers.round())).all()))


def _inferred_axes(
    table: Table, rows: Sequence[int], taken: list[str], *, has_values: bool, is_blind: bool
) -> dict[str, str]:
    """Return the columns that are axes. An axis is published, so a blind scan takes none that may hold data."""
    if not any(table.header) or any(as_number(title) is not None for title in table.header if title not in taken):
        raise InputError(f"{table.label} has no header that names each of its columns. Add one, or axes: {{mass: 1}}.")
    left_out = set(map(table.find, taken))
    free = [i for i, title in enumerate(table.header) if i not in left_out and not _NO_AXIS.fullmatch(fold(title))]
    if not free:
        raise InputError(f"{table.label} has no column left for an axis. Name them, as in axes: {{mass: m}}.")
    columns = _axis_columns(table, rows, free, has_values=has_values)
    for column in columns if is_blind else ():
        if _may_be_data(table, rows, column, free, has_values=has_values):
            raise InputError(
                f"{table.label}: is {table.header[column]} an axis, or does it hold data that are blind? "
                "Name the axes' columns, as in axes: {mass: mass}."
            )
    return {table.header[column]: table.header[column] for column in columns}


def _coordinates(table: Table, rows: Sequence[int], column: int) -> list[str]:
    cells = table.cells(rows, column)
    distinct = dict.fromkeys(cells)
    texts = [cell for cell in distinct if as_number(cell) is None]
    if "" in distinct or 0 < len(texts) < len(distinct) - len(texts):
        odd = "" if "" in distinct else texts[0]
        raise InputError(
            f"{table.place(rows[cells.index(odd)], column)}: {odd!r} is not a coordinate. Correct it or, if this "
            "column is no axis, name those that are, as in axes: {mass: m}."
        )
    spellings: dict[str, str] = {}
    for text in texts:
        first = spellings.setdefault(bare(text), text)
        if first != text and (len(text) > 3 or first.lower() != text.lower()):  # h and H are two particles
            place = table.place(rows[cells.index(text)], column)
            raise InputError(f"{place}: {text!r} looks like {first!r}. Spell them alike or apart.")
    return cells


def points_in(given: TableFile, tables: Tables, *, is_blind: bool) -> Listing:
    table, in_use = tables.read(given, next(iter(given.axes.values()), None)), tables.columns_in_use(given.table)
    rows = selected_rows(table, given.where)
    if not in_use:  # with values, a point may have many rows
        check_count(len(rows))
    check_no_total(table, rows)
    taken = [*given.where, *in_use]
    titles = given.axes or _inferred_axes(table, rows, taken, has_values=bool(in_use), is_blind=is_blind)
    table.note_use(() if in_use else rows)
    columns = [_coordinates(table, rows, table.column(title)) for title in titles.values()]
    return Listing(tuple(titles), list(dict.fromkeys(zip(*columns, strict=True))))
