"""Which rows of the tables a scan has used, in words."""

from collections.abc import Iterable, Iterator

import numpy as np

from limitscan.inputs.files.tables.table import Table
from limitscan.words import counted

_MOST_TABLES, _MOST_ITEMS = 12, 8


def _some(items: list[str]) -> str:
    return ", ".join(items[:_MOST_ITEMS]) + (", ..." if len(items) > _MOST_ITEMS else "")


def _places(table: Table, rows: np.ndarray) -> str:
    """Return rows as in `lines 2-5, 8`."""
    lines = np.asarray(table.lines)[rows]
    stretches = np.split(lines, np.flatnonzero(np.diff(lines) > 1)[:_MOST_ITEMS] + 1)
    listed = _some([f"{part[0]}-{part[-1]}" if len(part) > 1 else str(part[0]) for part in stretches])
    return f"{'line' if table.delimiter else 'row'}{'s' * (len(rows) > 1)} {listed}"


def _unused_labels(table: Table, used: np.ndarray) -> Iterator[str]:
    """Yield, for each column that picks rows, its labels of which no row was used."""
    for column in table.picked_by:
        cells = table.texts(column)
        seen = {cells[row] for row in used.tolist()}
        if unused := [label or '""' for label in dict.fromkeys(cells) if label not in seen]:
            yield f"{table.title(column)} {_some(unused)}"


def _usage(table: Table) -> str:
    used, unused = np.flatnonzero(table.used), np.flatnonzero(~table.used)
    words = f"  {table.label}: used {_places(table, used)}"
    if not len(unused):
        return f"{words} (all)"
    labels = "; ".join(_unused_labels(table, used))
    return f"{words}; not used {_places(table, unused)}" + (f" ({labels})" if labels else "")


def usage_lines(tables: Iterable[Table]) -> list[str]:
    """Return a line for each table, first for those with rows that were not used."""
    read = sorted((table for table in tables if table.used.any()), key=lambda table: bool(table.used.all()))
    lines = list(map(_usage, read[:_MOST_TABLES]))
    if rest := read[_MOST_TABLES:]:
        partly = sum(not table.used.all() for table in rest)
        lines.append(f"  and {counted(len(rest), 'more table')}, {partly or 'none'} of them with rows not used")
    return ["tables:", *lines] if lines else []
