"""Shapes in a CSV or parquet table: columns of labels, then the bin, the sum of weights and that of their squares."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.channels.datacard.card import is_number
from limitscan.inputs.files.sources import Sources
from limitscan.inputs.files.tables.reading import read_table
from limitscan.inputs.files.tables.table import fold
from limitscan.inputs.files.tables.values import numbers_in
from limitscan.inputs.files.th1 import Histogram
from limitscan.words import suggestion

_DEFAULT_COLUMNS = "sum_w:sum_ww"
_USUAL_LABELS = ("channel", "process", "systematic", "bin")
Label = str | float


@lru_cache(1 << 16)
def _label(cell: str) -> Label:
    return float(cell) if is_number(cell) else cell


class ShapeTable:
    """Histograms by names such as `bin1:signal:alphaUp`, which may end in `,COLUMN:COLUMN` for other columns."""

    def __init__(self, path: Path, sources: Sources) -> None:
        self._table = table = read_table(path, sources)
        self._indices: dict[int, dict[tuple[Label, ...], list[int]]] = {}
        self._bins: dict[str, tuple[str, list[Label]]] = {}
        # Labels go by position, unless the columns have the usual names. A data frame's own index has no name.
        titled = [position for position, title in enumerate(table.header) if title]
        named = [position for title in _USUAL_LABELS if (position := table.find(title)) is not None]
        self._label_columns = named if len(named) == len(titled) - 2 == len(_USUAL_LABELS) else titled[:-2]

    def __contains__(self, name: str) -> bool:
        labels = self._labels(name)
        return labels in self._index(len(labels))

    def histogram(self, name: str, channel: str) -> Histogram:
        """Return a histogram, whose bins must be those of the others that were read for this channel."""
        table, labels = self._table, self._labels(name)
        index = self._index(len(labels))
        if labels not in index:
            known = (":".join(map(str, key)) for key in index)
            raise InputError(f"{table.label} has no rows for {name}. {suggestion(':'.join(map(str, labels)), known)}")
        by_bin = self._by_bin(name, index[labels], self._label_columns[len(labels)])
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

    def _index(self, depth: int) -> dict[tuple[Label, ...], list[int]]:
        """Return the rows for each combination of the first `depth` labels."""
        table, columns = self._table, self._label_columns[:depth]
        if len(self._label_columns) <= depth:
            raise InputError(f"{table.label} needs {depth} columns of labels, then the bin, then sum_w and sum_ww.")
        if depth not in self._indices:
            index = defaultdict(list)
            for row, labels in enumerate(zip(*(table.cells(table.rows, column) for column in columns), strict=True)):
                index[tuple(map(_label, labels))].append(row)
            self._check_spelling(list(index))
            self._indices[depth] = dict(index)
        return self._indices[depth]

    def _check_spelling(self, keys: list[tuple[Label, ...]]) -> None:
        """Refuse labels that differ only in case, since a histogram would lose the rows with the odd spelling."""
        spellings: dict[str, str] = {}
        for name in (":".join(map(str, key)) for key in keys):
            if spellings.setdefault(fold(name), name) != name:
                raise InputError(f"{self._table.label} has both {spellings[fold(name)]} and {name}. Spell them alike.")

    def _by_bin(self, name: str, rows: list[int], column: int) -> dict[Label, int]:
        """Return the rows in the order of their bins, so that sorting a spreadsheet changes nothing."""
        by_bin: dict[Label, int] = {}
        for row, cell in zip(rows, self._table.cells(rows, column), strict=True):
            if by_bin.setdefault(_label(cell), row) != row:
                raise InputError(f"{self._table.place(row, column)}: {name} has this bin twice. Keep one row.")
        return {bin_: by_bin[bin_] for bin_ in sorted(by_bin, key=lambda bin_: (isinstance(bin_, str), bin_))}
