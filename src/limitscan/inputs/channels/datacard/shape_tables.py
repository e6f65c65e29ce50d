"""Shapes in a CSV or parquet table: columns of labels, then the bin, the sum of weights and that of their squares."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.channels.datacard.card import is_number
from limitscan.inputs.files.root.th1 import Histogram
from limitscan.inputs.files.sources import Sources
from limitscan.inputs.files.tables.reading import read_table
from limitscan.inputs.files.tables.values import numbers_in
from limitscan.words import suggestion

_DEFAULT_COLUMNS = "sum_w:sum_ww"
_USUAL_LABELS = ("channel", "process", "systematic", "bin")
Label = str | float
_Index = dict[tuple[Label, ...], list[int]]  # the rows that have each combination of labels


@lru_cache(1 << 16)
def _label(cell: str) -> Label:
    return float(cell) if is_number(cell) else cell


def _text(label: Label) -> str:
    return label if isinstance(label, str) else f"{label:.15g}"


class ShapeTable:
    """Histograms by names such as `bin1:signal:alphaUp`, which may end in `,COLUMN:COLUMN` for other columns."""

    def __init__(self, path: Path, sources: Sources) -> None:
        self._table, self._memo = read_table(path, sources), sources.memo
        self._indices: dict[tuple[int, ...], _Index] = {}
        self._bins: dict[str, tuple[str, list[Label]]] = {}

    def __contains__(self, name: str) -> bool:
        return self._find(self._labels(name)) is not None

    def histogram(self, name: str, channel: str) -> Histogram:
        """Return a histogram, whose bins must be those of the others that were read for this channel."""
        table, labels = self._table, self._labels(name)
        found = self._find(labels)
        if found is None:
            known = (":".join(map(_text, key)) for index in self._indices.values() for key in index)
            raise InputError(f"{table.label} has no rows for {name}. {suggestion(':'.join(map(_text, labels)), known)}")
        by_bin = self._by_bin(name, *found)
        first_name, bins = self._bins.setdefault(channel, (name, list(by_bin)))
        if bins != list(by_bin):
            raise InputError(f"{table.label}: {name} has other bins than {first_name}. Give empty bins a row too.")
        rows = list(by_bin.values())
        columns = (name.partition(",")[2] or _DEFAULT_COLUMNS).split(":")
        if len(columns) != 2:
            raise InputError(f"{name} must name two columns after its comma, as in {_DEFAULT_COLUMNS}.")
        values, variances = (numbers_in(table, rows, title)[0] for title in columns)
        if variances.min() < 0:
            raise InputError(f"{table.place(rows[variances.argmin()], table.column(columns[1]))} is negative.")
        return Histogram(values, np.sqrt(variances))

    def _labels(self, name: str) -> tuple[Label, ...]:
        labels = name.partition(",")[0].split(":")
        return tuple(map(_label, labels if len(labels) > 2 else [*labels, "nominal"]))

    def _find(self, labels: tuple[Label, ...]) -> tuple[list[int], int] | None:
        """Return the rows that have these labels, and the column that holds their bins."""
        for *columns, bin_column in self._layouts(len(labels) + 1):
            if rows := self._index(tuple(columns)).get(labels):
                return rows, bin_column
        return None

    def _layouts(self, count: int) -> list[list[int]]:
        """Return where the labels and the bin may be.

        As in Combine, they are a data frame's index, which comes first in CSV and last in parquet. Failing that, they
        follow a column of row numbers, which has no title, or go by their usual names.
        """
        table = self._table
        every = list(range(len(table.header)))
        if len(every) < count + 2:
            raise InputError(f"{table.label} needs {count - 1} columns of labels, the bin, sum_w and sum_ww.")
        titled = [position for position in every if table.header[position]]
        named = [position for title in _USUAL_LABELS if (position := table.find(title)) is not None]
        return [layout for layout in (every[:count], every[-count:], titled[:count], named) if len(layout) == count]

    def _index(self, columns: tuple[int, ...]) -> _Index:
        if columns not in self._indices:
            table, index = self._table, defaultdict(list)
            for row, labels in enumerate(zip(*(table.cells(table.rows, column) for column in columns), strict=True)):
                index[tuple(map(_label, labels))].append(row)
            self._indices[columns] = dict(index)
        return self._indices[columns]

    def _by_bin(self, name: str, rows: list[int], column: int) -> dict[Label, int]:
        """Return the rows by their bins: numbers in rising order, and names in the order in which they were first met.

        So sorting a spreadsheet changes nothing.
        """
        by_bin: dict[Label, int] = {}
        for row, cell in zip(rows, self._table.cells(rows, column), strict=True):
            if by_bin.setdefault(_label(cell), row) != row:
                raise InputError(f"{self._table.place(row, column)}: {name} has this bin twice. Keep one row.")
        order = list(by_bin) if any(isinstance(bin_, str) for bin_ in by_bin) else sorted(by_bin)
        return {bin_: by_bin[bin_] for bin_ in self._memo.setdefault(("bin order", frozenset(order)), order)}
