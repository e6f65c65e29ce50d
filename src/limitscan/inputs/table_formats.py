"""CSV and parquet files as tables, in the ways that people, spreadsheets and HEPData save them."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from io import BytesIO, StringIO
from pathlib import Path

from limitscan.config.caps import MAX_TABLE_BYTES
from limitscan.config.document import NUMBER
from limitscan.config.values import TableFile
from limitscan.errors import InputError
from limitscan.inputs.sources import Sources, plain_suffix
from limitscan.inputs.tables import Table, fold
from limitscan.words import suggestion

Row = tuple[int, list[str]]  # a line's number and its cells
_COMMENT = re.compile(r'^[ \t]*"?#', re.MULTILINE)


def _split(text: str, delimiter: str) -> list[Row]:
    """Return the rows that are not empty."""
    source = StringIO(text.replace("\t", " ") if delimiter == " " else text, newline=None)
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    rows = []
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((reader.line_num, cells))
    return rows


def _delimiter(text: str) -> str:
    """Return the separator that most lines hold. Decimal commas go with tabs or semicolons, so those come first."""
    lines = [re.sub('"[^"]*"', "x", line).strip() for line in text[:100_000].splitlines() if line.strip()]
    for delimiter in ";\t,| ":
        holding = [line for line in lines if delimiter in line]
        is_padding = delimiter == "\t" and all(re.search(r", *\t", line) for line in holding)
        if 2 * len(holding) > len(lines) and not is_padding:
            # Tabs between numbers only: the header was typed with spaces.
            is_spacing = delimiter == "\t" and all(all(map(NUMBER.fullmatch, line.split("\t"))) for line in holding)
            return " " if is_spacing else delimiter
    return ","


def _is_header(cells: list[str], column: str | None, width: int) -> bool:
    if column is not None:
        return len(cells) >= min(width, 2) and fold(column) in map(fold, cells)
    return len(cells) >= width and not any(NUMBER.fullmatch(cell) for cell in cells)


def _parse_csv(text: str, label: str, column: str | None) -> Table:
    """Return the table whose header names `column`. Titles, comments and other tables in the file are passed over."""
    lines = StringIO(text, newline=None).readlines()
    comments = {number: line for number, line in enumerate(lines, 1) if "#" in line and _COMMENT.match(line)}
    text = "".join(
        "\n" if number in comments and not _is_error_cell(line) else line for number, line in enumerate(lines, 1)
    )
    delimiter = _delimiter(text)
    rows = _split(text, delimiter)
    if not rows:
        raise InputError(f"{label} is empty.")
    width = Counter(len(cells) for _, cells in rows[-1000:]).most_common(1)[0][0]
    if (above := rows[0][0] - 1) in comments and all(map(NUMBER.fullmatch, rows[0][1])):
        rows[:0] = [(above, cells) for _, cells in _split(comments[above].lstrip("# \t"), delimiter)]  # numpy.savetxt
    start = next((i for i, (_, cells) in enumerate(rows) if _is_header(cells, column, width)), None)
    if start is None and column and [fold(cell) for cell in rows[0][1]] == [fold(column)]:
        start = 0  # one column, which decimal commas have split
    if start is None:
        titles = next((cells for _, cells in rows if _is_header(cells, None, width)), None)
        if titles is None or column is None:
            raise InputError(f"{label} has no header that names each of its columns. Add one as its first line.")
        raise InputError(f"{label} has no column {column}. {suggestion(column, filter(None, titles))}")
    header = rows[start][1]
    body = _body(rows[start + 1 :], header, label, column)
    padded = [cells + [""] * (len(header) - len(cells)) for _, cells in body]
    return Table(label, header, padded, [line for line, _ in body], delimiter)


def _is_error_cell(line: str) -> bool:
    """Return whether a line starts with a spreadsheet's error, such as #N/A, which is no comment."""
    return bool(re.match(r'\s*"?#(?:N/A|[A-Z/0]+[!?])', line))


def _body(rows: Sequence[Row], header: list[str], label: str, column: str | None) -> Sequence[Row]:
    """Return the rows up to the next header. HEPData writes table after table, each with the same first column."""
    repeats = [i for i, (_, cells) in enumerate(rows) if header[0] and cells[0] == header[0]]
    for line, cells in (rows[i] for i in repeats):
        if _is_header(cells, column, 1):
            raise InputError(f"{label}, line {line}: the header comes again. Keep one table, or remove this line.")
    body = rows[: repeats[0]] if repeats else rows
    for line, cells in body:
        if len(cells) > len(header):
            raise InputError(
                f"{label}, line {line} has {len(cells)} cells, but the header has {len(header)}. "
                "Name every column, and write decimals with a point."
            )
    return body


def _parse_parquet(content: bytes, label: str) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(BytesIO(content))
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        size = max(sum(g.total_byte_size for g in groups), 8 * file.metadata.num_rows * file.metadata.num_columns)
        if size > MAX_TABLE_BYTES:
            raise InputError(f"{label} holds more than the limit of {MAX_TABLE_BYTES >> 20} MiB. Split it.")
        table = file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{label} is not a parquet file: {error}") from None
    # Arrow prints the shortest digits for a column's own precision, so a float32 mass of 0.1 is 0.1.
    columns = [(c.cast(pa.string()) if pa.types.is_floating(c.type) else c).to_pylist() for c in table.columns]
    rows = [["" if cell is None else str(cell).strip() for cell in row] for row in zip(*columns, strict=True)]
    return Table(label, [name.strip() for name in table.column_names], rows, list(range(1, len(rows) + 1)))


def _parse(path: Path, sources: Sources, column: str | None) -> Table:
    label, suffix = sources.label(path), plain_suffix(path)
    if suffix in (".parquet", ".pq"):
        return _parse_parquet(sources.read(path, MAX_TABLE_BYTES), label)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{label} is a spreadsheet. Save it as CSV.")
    try:
        return _parse_csv(sources.text(path, MAX_TABLE_BYTES), label, column)
    except csv.Error as error:
        raise InputError(f"{label} is not a CSV table: {error}. Check its quotes.") from None


def read_table(path: Path, settings: TableFile, sources: Sources, column: str | None = None) -> Table:
    """Return the table in a file that has `column`."""
    known: list[Table] = sources.memo.setdefault(("tables", path, settings.decimal), [])
    for table in known:
        if column is not None and table.find(column) is not None:
            return table
    table = _parse(path, sources, column)
    table.decimal = settings.decimal
    known.append(table)
    return table
