"""Many results' rows into typed columns."""

from collections.abc import Mapping
from itertools import chain

import numpy as np
import pyarrow as pa

from limitscan.results import Columns

_ARROW_TYPES = {float: pa.float64(), int: pa.int64(), bool: pa.bool_(), str: pa.string()}
_BATCH = 20_000  # rows held as Python objects, which take four times the room


class TableBuilder:
    """A column that is not declared holds text, booleans or floats, as its cells do."""

    def __init__(self, declared: Mapping[str, type] = {}) -> None:
        self._types = {name: _ARROW_TYPES[kind] for name, kind in declared.items()}
        self._owners: list[tuple[int | None, str, str]] = []
        self._counts: list[int] = []
        self._batches: list[pa.Table] = []
        self._pending: list[tuple[Columns, int]] = []
        self._rows = 0

    def add(self, owner: tuple[int | None, str, str], columns: Columns) -> None:
        """Add rows that belong to one point, combination and method."""
        count = len(next(iter(columns.values()), ()))
        self._owners.append(owner)
        self._counts.append(count)
        self._pending.append((columns, count))
        self._rows += count
        if self._rows >= _BATCH:
            self._convert()

    def finish(self) -> tuple[list[pa.Array], dict[str, pa.ChunkedArray]]:
        """Return each row's point, combination and method, and the columns."""
        self._convert()
        table = pa.concat_tables(self._batches, promote_options="permissive")
        columns = dict(zip(table.column_names, table.columns, strict=True))
        for name in columns.keys() - self._types.keys():
            if columns[name].type in (pa.null(), pa.int64()):
                columns[name] = columns[name].cast(pa.float64())
        rows = np.repeat(np.arange(len(self._counts)), self._counts)
        kinds = enumerate((pa.int64(), pa.string(), pa.string()))
        return [pa.array([owner[k] for owner in self._owners], kind).take(rows) for k, kind in kinds], columns

    def _convert(self) -> None:
        arrays = {}
        for name in dict.fromkeys(chain(self._types, *(columns for columns, _ in self._pending))):
            cells = chain.from_iterable(columns.get(name) or [None] * count for columns, count in self._pending)
            arrays[name] = pa.array(list(cells), self._types.get(name), from_pandas=True)
        self._batches.append(pa.table(arrays))
        self._pending, self._rows = [], 0
