"""A table of points: which of its columns are axes."""

import re
from collections.abc import Sequence

from limitscan.config.points import Listing, check_count
from limitscan.config.values import TableFile
from limitscan.errors import InputError
from limitscan.inputs.files.tables.reading import Tables
from limitscan.inputs.files.tables.rows import bare, check_no_total, selected_rows
from limitscan.inputs.files.tables.table import Table, fold
from limitscan.inputs.points.grid import as_number

# Titles of remarks, and those that pandas gives to its index.
_NO_AXIS = re.compile(r"(?:comment|note|remark|description)s?|unnamed: \d+|__index_level_\d+__|")


def _count(table: Table, rows: Sequence[int], columns: Sequence[int]) -> int:
    """Return how many points these columns tell apart."""
    return len(set(zip(*(table.cells(rows, column) for column in columns), strict=True)))


def _is_prose(cells: Sequence[str]) -> bool:
    """Tell remarks, which are missing in some rows or run to several words, from the names of models."""
    return all(as_number(cell) is None for cell in cells) and any(not cell or cell.count(" ") > 1 for cell in cells)


def _axis_titles(table: Table, rows: Sequence[int], taken: Sequence[str], *, has_values: bool) -> list[str]:
    """Return the columns without remarks. In a table with values, only the first that tell the points apart."""
    folded = set(map(fold, taken))
    columns = [
        i for i, title in enumerate(map(fold, table.header)) if not (title in folded or _NO_AXIS.fullmatch(title))
    ]
    choices = [[column for column in columns if not _is_prose(table.cells(rows, column))], columns]
    if has_values:
        choices[:0] = [choices[0][:count] for count in range(1, len(choices[0]))]
    every_point = _count(table, rows, columns)
    chosen = next(choice for choice in choices if choice == columns or _count(table, rows, choice) == every_point)
    return [table.header[column] for column in chosen]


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
        if len(text) > 3 and spellings.setdefault(bare(text), text) != text:  # h and H are two particles
            place = table.place(rows[cells.index(text)], column)
            raise InputError(f"{place}: {text!r} looks like {spellings[bare(text)]!r}. Spell them alike or apart.")
    return cells


def points_in(given: TableFile, tables: Tables) -> Listing:
    table, in_use = tables.read(given, next(iter(given.axes.values()), None)), tables.columns_in_use(given.table)
    rows = selected_rows(table, given.where)
    if not in_use:  # with values, a point may have many rows
        check_count(len(rows))
    check_no_total(table, rows)
    titles = given.axes or {t: t for t in _axis_titles(table, rows, [*given.where, *in_use], has_values=bool(in_use))}
    if any(as_number(title) is not None for title in titles):
        raise InputError(f"{table.label} has no header that names each of its columns. Add one as its first line.")
    if not titles:
        raise InputError(f"{table.label} has no column left for an axis. Name them, as in axes: {{mass: m}}.")
    columns = [_coordinates(table, rows, table.column(title)) for title in titles.values()]
    return Listing(tuple(titles), list(dict.fromkeys(zip(*columns, strict=True))))
