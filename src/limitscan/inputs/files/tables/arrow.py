"""Tables that pyarrow holds: parquet files, and long CSV files. A column becomes Python text only when it must."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from limitscan.config.caps import MAX_TABLE_BYTES
from limitscan.errors import InputError
from limitscan.inputs.files.tables.table import Table, check_size
from limitscan.model.spec import Array


def _is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def _as_texts(column: pa.ChunkedArray) -> list[str]:
    # Arrow prints the shortest digits for a column's own precision, so a float32 mass of 0.1 is 0.1.
    cells = (column.cast(pa.string()) if pa.types.is_floating(column.type) else column).to_pylist()
    return ["" if cell is None else str(cell).strip() for cell in cells]


def _as_numbers(column: pa.ChunkedArray) -> Array | None:
    """Return a column that holds nothing but finite numbers; otherwise None."""
    if column.null_count or pa.types.is_boolean(column.type):
        return None
    try:
        text = column if pa.types.is_float64(column.type) else pc.ascii_trim_whitespace(column.cast(pa.string()))
        numbers: Any = np.from_dlpack(text.cast(pa.float64()).combine_chunks())  # to_numpy imports pandas
    except pa.ArrowException:
        return None
    return numbers if np.isfinite(numbers).all() else None


class ArrowTable(Table):
    def __init__(self, label: str, header: list[str], content: pa.Table, first_line: int, delimiter: str) -> None:
        super().__init__(label, header, {}, range(first_line, first_line + content.num_rows), delimiter)
        self._content = content
        self._numbers: dict[int, Array | None] = {}

    def texts(self, column: int) -> Sequence[str]:
        if column not in self._columns:
            self._columns[column] = _as_texts(self._content[column])
        return self._columns[column]

    def row(self, row: int) -> list[str]:
        return [str(column[row].as_py()).strip() for column in self._content.columns]

    def numbers(self, column: int) -> Array | None:
        if column not in self._numbers:
            self._numbers[column] = _as_numbers(self._content[column])
        return self._numbers[column]

    def plain_numbers(self, rows: Sequence[int], column: int) -> Array | None:
        numbers = self.numbers(column)
        if numbers is None or (_is_text(self._content[column]) and self._mark != "."):
            return super().plain_numbers(rows, column)
        return numbers if rows == self.rows else numbers[np.array(rows, int)]

    def _holds_commas(self, column: int) -> bool:
        content = self._content[column]
        return _is_text(content) and bool(pc.any(pc.match_substring(content, ",")).as_py())


def _with_index(table: pa.Table) -> pa.Table:
    """Return a table with its index: of evenly spaced whole numbers, pandas saves only the range."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and (index["name"] is not None or (index["start"], index["step"]) != (0, 1)):
            values = range(index["start"], index["stop"], index["step"])
            title = "" if index["name"] is None else str(index["name"])
            # A table that was cut after pandas wrote it keeps a range that no longer fits.
            if len(values) == table.num_rows and title not in table.column_names:
                table = table.add_column(0, title, pa.array(values, pa.int64()))
    return table


def parse_parquet(content: bytes, label: str) -> Table:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(BytesIO(content))
        metadata = file.metadata
        check_size(label, metadata.num_rows * metadata.num_columns)
        if sum(metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)) > MAX_TABLE_BYTES:
            raise InputError(f"{label} holds more than the limit of {MAX_TABLE_BYTES >> 20} MiB. Split it.")
        table = file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{label} is not a parquet file: {error}") from None
    table = _with_index(table)
    return ArrowTable(label, [name.strip() for name in table.column_names], table, 1, "")


def continued(start: Table, body: str, column: int) -> Table | None:
    """Return the table that begins as `start` does, if each line of `body` is a full row with a number in `column`."""
    from pyarrow import csv

    names = list(map(str, range(len(start.header))))
    try:
        content = csv.read_csv(
            pa.py_buffer(body.encode()),
            csv.ReadOptions(column_names=names, use_threads=False),
            csv.ParseOptions(delimiter=start.delimiter),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowException:
        return None
    table = ArrowTable(start.label, start.header, content, start.lines[0], start.delimiter)
    return table if content.num_rows == body.count("\n") + 1 and table.numbers(column) is not None else None
