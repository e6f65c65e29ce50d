"""CSV text to a table: its separator, its header, and the rows that belong to it."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from io import StringIO
from itertools import dropwhile, zip_longest

from limitscan.config.document import NUMBER
from limitscan.errors import InputError
from limitscan.inputs.files.tables.table import Table, check_size, fold
from limitscan.words import suggestion

Row = tuple[int, list[str]]  # a line's number and its cells
# A spreadsheet's errors, such as #N/A and #REF!, are no comments.
_COMMENT = re.compile(r'^[ \t]*"?#(?!N/A|[A-Z/0]+[!?]).*', re.MULTILINE)
_START = 100_000  # characters that show how a file is laid out
_LONG = 500_000  # characters from which pyarrow repays its import


def _split(text: str, delimiter: str) -> list[Row]:
    """Return the rows that are not empty."""
    source = StringIO(text.replace("\t", " ") if delimiter == " " else text)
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
    lines = [re.sub('"[^"]*"', "x", line).strip() for line in text[:_START].splitlines() if line.strip()]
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
    return len(cells) >= width and not any(NUMBER.fullmatch(cell.replace(",", ".")) for cell in cells)


def _parse(text: str, label: str, column: str | None) -> Table:
    content = _COMMENT.sub("", text) if "#" in text else text
    delimiter = _delimiter(content)
    check_size(label, content.count("\n") + (0 if delimiter == " " else content.count(delimiter)))
    rows = _split(content, delimiter)
    if not rows:
        raise InputError(f"{label} is empty.")
    width = Counter(len(cells) for _, cells in rows[-1000:]).most_common(1)[0][0]
    if all(map(NUMBER.fullmatch, rows[0][1])):
        # numpy.savetxt writes its header as a comment.
        above = "\n".join(line.lstrip("# \t") for line in text.split("\n", rows[0][0] - 1)[:-1])
        rows[:0] = _split(above, delimiter)[-1:]
    header, below = _header(rows, label, column, width)
    body = _body(below, header, label, column)
    _check_no_cell_is_missing(body, header, content, delimiter, label)
    columns = zip_longest(header, *(cells for _, cells in body), fillvalue="")
    return Table(label, header, dict(enumerate(cells[1:] for cells in columns)), [line for line, _ in body], delimiter)


def _header(rows: list[Row], label: str, column: str | None, width: int) -> tuple[list[str], list[Row]]:
    """Return the header and the rows below it."""
    for position, (_, cells) in enumerate(rows):
        if _is_header(cells, column, width):
            return cells, rows[position + 1 :]
    if column and [fold(cell) for cell in rows[0][1]] == [fold(column)]:
        return rows[0][1], rows[1:]  # one column, which decimal commas have split
    # A square matrix may have numbers for titles, or no titles.
    full = list(dropwhile(lambda row: len(row[1]) < width, rows))
    has_corner = not NUMBER.fullmatch(full[0][1][0].replace(",", "."))
    if column is None and len(full) == width + (not has_corner):
        return full[0][1], full[1:]
    if column is None and len(full) == width:
        return list(map(str, range(width))), full
    titles = next((cells for _, cells in rows if _is_header(cells, None, width)), None)
    if titles is None or column is None:
        raise InputError(f"{label} has no header that names each of its columns. Add one as its first line.")
    raise InputError(f"{label} has no column {column}. {suggestion(column, filter(None, titles))}")


def _body(rows: Sequence[Row], header: list[str], label: str, column: str | None) -> Sequence[Row]:
    """Return the rows up to the next header. HEPData writes table after table, each with the same first column."""
    is_named = header[0] and not NUMBER.fullmatch(header[0])
    repeats = [i for i, (_, cells) in enumerate(rows) if is_named and cells[0] == header[0]]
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


def _check_no_cell_is_missing(body: Sequence[Row], header: list[str], text: str, delimiter: str, label: str) -> None:
    """Refuse a row of numbers that ends early: the later ones may have slipped a column. Remarks may be left out."""
    short = [(line, cells) for line, cells in body if 1 < len(cells) < len(header)]
    last = [cells[-1] for _, cells in body if len(cells) == len(header)] if short else []
    if not short or not (any(NUMBER.fullmatch(cell.replace(",", ".")) for cell in last) if last else delimiter == " "):
        return
    lines = text.split("\n")
    for line, cells in short:
        ends_early = delimiter == " " or lines[line - 1].count(delimiter) < len(header) - 1
        if ends_early and any(map(NUMBER.fullmatch, cells)):
            raise InputError(
                f"{label}, line {line} has {len(cells)} cells, but the header has {len(header)}. "
                "Give each column a cell, and put a title with spaces in quotes."
            )


def _parse_long(text: str, label: str, column: str | None) -> Table | None:
    """Return a table as programs write them, with nothing but full rows below its header; otherwise None."""
    from limitscan.inputs.files.tables.arrow import continued

    try:
        start = _parse(text[: text.find("\n", _START)], label, column)
    except (InputError, csv.Error):
        return None
    if not start.rows:
        return None
    check_size(label, text.count("\n") * len(start.header))
    body = text.split("\n", start.lines[0] - 1)[-1].rstrip()
    numeric = [position for position, cell in enumerate(start.row(0)) if NUMBER.fullmatch(cell)]
    # pyarrow knows no comments, and no spaces before a quote.
    return continued(start, body, numeric[0]) if numeric and "#" not in body and ' "' not in body else None


def parse_csv(text: str, label: str, column: str | None) -> Table:
    """Return the table whose header names `column`. Titles, comments and other tables in the file are passed over."""
    try:
        return (len(text) > _LONG and _parse_long(text, label, column)) or _parse(text, label, column)
    except csv.Error as error:
        raise InputError(f"{label} is not a CSV table: {error}. Check its quotes.") from None
