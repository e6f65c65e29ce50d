"""Many results' rows into typed columns."""

from collections.abc import Mapping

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
        self._cells: Columns = {name: [] for name in declared}
        self._rows = 0

    def add(self, owner: tuple[int | None, str, str], columns: Columns) -> None:
        """Add rows that belong to one point, combination and method."""
        count = len(next(iter(columns.values()), ()))
        self._owners.append(owner)
        self._counts.append(count)
        for name, cells in columns.items():
            held = self._cells.setdefault(name, [])
            if len(held) < self._rows:
                held += [None] * (self._rows - len(held))
            held += cells
        self._rows += count
        if self._rows >= _BATCH:
            self._convert()

    def finish(self) -> tuple[list[pa.Array], dict[str, pa.ChunkedArray]]:
        """Return each row's point, combination and method, and the columns."""
        self._convert()
        table = pa.concat_tables(self._batches, promote_options="permissive")
        columns = {
            name: column.cast(pa.float64()) if name not in self._types and _is_number(column.type) else column
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
        rows = np.repeat(np.arange(len(self._counts)), self._counts)
        kinds = (pa.int64(), pa.string(), pa.string())
        return [
            pa.array([owner[k] for owner in self._owners], kind).take(rows) for k, kind in enumerate(kinds)
        ], columns

    def _convert(self) -> None:
        arrays = {
            name: pa.array(cells + [None] * (self._rows - len(cells)), self._types.get(name), from_pandas=True)
            for name, cells in self._cells.items()
        }
        self._batches.append(pa.table(arrays))
        self._cells, self._rows = {name: [] for name in self._cells}, 0


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_null(kind) or pa.types.is_integer(kind)
