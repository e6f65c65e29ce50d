"""Text to a table: its header, and the rows that belong to it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from limitscan.config.document import NUMBER
from limitscan.errors import InputError
from limitscan.inputs.files.tables.lines import (
    START,
    Row,
    comments,
    delimiter_of,
    is_number,
    split,
    with_units_joined,
    without_comments,
    without_remark,
)
from limitscan.inputs.files.tables.table import Table, check_size, column_number, fold
from limitscan.words import suggestion

_LONG = 500_000  # characters from which pyarrow repays its import
_UNIT = re.compile(r"\[.+\]|\(.+\)|[kmgt]?ev(?:/c\^?2?)?|[munpfa]b|[cm]?m\^?2?|[mnp]?s|%|events|counts", re.IGNORECASE)


def _has_number(cells: Sequence[str]) -> bool:
    return any(is_number(cell) or cell.lower() in ("nan", "inf", "-inf") for cell in cells)


def _names(cells: Sequence[str], column: str) -> bool:
    return fold(column) in map(fold, cells)


class _Parser:
    """Finds the table with `column` in a text. `has_header` is what the config says of its first row, if anything."""

    def __init__(self, text: str, label: str, column: str | None, has_header: bool | None) -> None:
        self.label, self.column, self.has_header = label, column, has_header
        self.text, self.comments = without_comments(text), comments(text)
        self.delimiter = delimiter = delimiter_of(self.text if self.text.strip() else text)
        check_size(label, self.text.count("\n") + (0 if delimiter == " " else self.text.count(delimiter)))
        self.has_remarks = "#" in self.text
        self.rows = split(self.text, delimiter)
        if self.has_remarks:
            self.rows = [Row(line, without_remark(cells)) for line, cells in self.rows]
        if not self.rows:
            raise InputError(f"{label} is empty" + (", but for lines that start with #." if self.comments else "."))
        # Of equally common lengths, the last rows' counts: titles come first.
        self.width = Counter(len(cells) for _, cells in reversed(self.rows[-1000:])).most_common(1)[0][0]
        full = [position for position, (_, cells) in enumerate(self.rows[:1000]) if len(cells) >= self.width] or [0]
        # The first full row that holds a number. It is the first of the data, unless titles are numbers.
        self.first = next((position for position in full if _has_number(self.rows[position].cells)), len(self.rows))

    def table(self) -> Table:
        (line, header), below = self._header()
        body = self._body(below, header)
        self._check_no_cell_is_missing(body, header)
        doubtful = list(self._commented_rows(line, body, header))
        body = sorted([*body, *doubtful]) if doubtful else body
        columns = zip_longest(header, *(cells for _, cells in body), fillvalue="")
        cells: dict[int, Sequence[str]] = dict(enumerate(cells[1:] for cells in columns))
        table = Table(self.label, header, cells, [line for line, _ in body], self.delimiter)
        table.commented_lines = frozenset(line for line, _ in doubtful)
        return table

    def _header(self) -> tuple[Row, list[Row]]:
        """Return the header and the rows below it. Without titles, the header's cells are empty."""
        rows, column = self.rows, self.column
        if self.has_header is False:
            return self._untitled()
        if column is None or column_number(column, self.width):
            return self._any_header()
        for titles in () if self._is_titled(column) else self._commented_titles():
            if _names(titles.cells, column):
                return titles, self._below(titles)
        for position, (line, cells) in enumerate(rows):
            if len(cells) >= min(self.width, 2) and _names(titles_here := self._titles(cells), column):
                return Row(line, titles_here), rows[position + 1 :]
        if [fold(cell) for cell in rows[0].cells] == [fold(column)]:
            return rows[0], rows[1:]  # one column, which decimal commas have split
        known = next(self._plain_titles(), None) or next(self._commented_titles(), None)
        if known:
            raise InputError(f"{self.label} has no column {column}. {suggestion(column, filter(None, known[1]))}")
        raise InputError(
            f"{self.label} has no header that names {column} and each other column. Add one as its first line, "
            "or give the column by its number, as in column: 2."
        )

    def _is_titled(self, column: str) -> bool:
        """Return whether a line that is no comment names a column: above the data, or above a number in that column."""
        if any(_names(self._titles(cells), column) for _, cells in self.rows[: self.first]):
            return True
        pairs = zip(*(cells for _, cells in self.rows[self.first : self.first + 2]), strict=False)
        return any(_names(pair[:1], column) and _has_number(pair[1:]) for pair in pairs)

    def _any_header(self) -> tuple[Row, list[Row]]:
        """Return the header, where no title is asked for."""
        rows, first, column = self.rows, self.first, self.column
        for titles in self._plain_titles():
            return titles, self._below(titles)
        full = rows[first:]
        # A square matrix may have numbers for titles, with or without a corner.
        is_titled_square = column is None and len(full) == self.width + is_number(full[0].cells[0])
        if self.has_header or is_titled_square:
            return full[0], full[1:]
        if column is not None and _names(full[0].cells, column):
            if not is_number(full[0].cells[0]) and full[1:] and is_number(full[1].cells[0]):
                return full[0], full[1:]
            raise InputError(
                f"{self.label}, line {full[0].line}: is {column} a title here, or are these data and {column} the "
                "column's number? Beside `table`, add header: true or header: false."
            )
        for titles in self._commented_titles():
            if not _has_number(titles.cells) and not all(cell == "-" or _UNIT.fullmatch(cell) for cell in titles.cells):
                return titles, self._below(titles)
        return self._untitled()

    def _below(self, titles: Row) -> list[Row]:
        return [row for row in self.rows if row.line > titles.line]

    def _untitled(self) -> tuple[Row, list[Row]]:
        """Return all rows but the captions above them. A row that starts with a number is none, however short."""
        start = next((i for i, (_, cells) in enumerate(self.rows[: self.first]) if is_number(cells[0])), self.first)
        return Row(0, [""] * self.width), self.rows[start:] or self.rows

    def _titles(self, cells: list[str]) -> list[str]:
        is_split = self.delimiter == " " and len(cells) > self.width
        return without_remark(with_units_joined(cells) if is_split else cells, max(self.width, len(cells)))

    def _plain_titles(self) -> Iterator[Row]:
        """Yield the rows above the data that have a title for each column."""
        return (Row(line, self._titles(cells)) for line, cells in self.rows[: self.first] if len(cells) >= self.width)

    def _commented_titles(self) -> Iterator[Row]:
        """Yield the comments above the data that have a title for each column, from the nearest upwards."""
        end = self.rows[min(self.first, len(self.rows) - 1)].line
        for line in reversed([line for line in self.comments if line < end]):
            text = without_comments(self.comments[line].lstrip("# \t"))
            ways = [row.cells for mark in dict.fromkeys((self.delimiter, ",", "\t", " ")) for row in split(text, mark)]
            ways += [with_units_joined(text.split()), re.split(r"\s{2,}", text)]
            # A comma at a title's end shows that spaces are not what parts the titles.
            fitting = (way for way in ways if len(way) == self.width and not any(t.endswith(",") for t in way))
            if text and (titles := next(fitting, None)):
                yield Row(line, titles)

    def _body(self, rows: list[Row], header: list[str]) -> list[Row]:
        """Return the rows of data. HEPData writes table after table, each with the same first column."""
        if self.has_remarks:
            rows = [Row(line, without_remark(cells, len(header))) for line, cells in rows]
        rows = rows[1:] if rows[1:] and _are_units(rows[0].cells, rows[1].cells) else rows
        is_named, end = header[0] and not NUMBER.fullmatch(header[0]), len(rows)
        for position in [i for i, (_, cells) in enumerate(rows) if is_named and cells[0] == header[0]]:
            line, cells = rows[position]
            if cells == header or (self.column and not _has_number(cells) and _names(cells[1:], self.column)):
                raise InputError(
                    f"{self.label}, line {line}: the header comes again. Keep one table, or remove this line."
                )
            if position and rows[position - 1].line < line - 1 and not _has_number(cells):
                end = min(end, position)
        for line, cells in rows[:end]:
            if len(cells) > len(header):
                raise self._wrong_length(line, cells, header, "Name every column, and write decimals with a point.")
        return rows[:end]

    def _commented_rows(self, start: int, body: list[Row], header: list[str]) -> Iterator[Row]:
        """Yield the comments that may be rows whose label starts with #, such as `#jets>2,30,28`."""
        if not self.comments or not body or all(is_number(cells[0]) for _, cells in body):
            return
        end = next((line for line, _ in self.rows if line > body[-1].line), None)
        for line, text in self.comments.items():
            if line > start and (end is None or line < end) and re.match(r"#[^\s#:]", text):
                cells = split(text, self.delimiter)[0].cells
                if len(cells) <= len(header) and _has_number(cells[1:]):
                    yield Row(line, cells)

    def _check_no_cell_is_missing(self, body: Sequence[Row], header: list[str]) -> None:
        """Refuse a row of numbers that ends early: later ones may have slipped a column. Remarks may be left out."""
        short = [(line, cells) for line, cells in body if 1 < len(cells) < len(header)]
        last = [cells[-1] for _, cells in body if len(cells) == len(header)] if short else []
        if not short or not (_has_number(last) if last else self.delimiter == " "):
            return
        lines = self.text.split("\n")
        for line, cells in short:
            ends_early = self.delimiter == " " or lines[line - 1].count(self.delimiter) < len(header) - 1
            if ends_early and _has_number(cells):
                advice = "Give each column a cell, and put a title with spaces in quotes."
                raise self._wrong_length(line, cells, header, advice)

    def _wrong_length(self, line: int, cells: list[str], header: list[str], advice: str) -> InputError:
        other = "the header has" if any(header) else "most have"
        return InputError(f"{self.label}, line {line} has {len(cells)} cells, but {other} {len(header)}. {advice}")


def _are_units(cells: Sequence[str], below: Sequence[str]) -> bool:
    """Return whether a row has no number, but a unit above one, as `GeV events` has."""
    pairs = zip(cells, below, strict=False)
    return not _has_number(cells) and any(_UNIT.fullmatch(cell) and is_number(other) for cell, other in pairs)


def _parse_long(text: str, label: str, column: str | None, has_header: bool | None) -> Table | None:
    """Return a table as programs write them, with nothing but full rows below its header; otherwise None."""
    from limitscan.inputs.files.tables.arrow import continued

    try:
        start = _Parser(text[: text.find("\n", START)], label, column, has_header).table()
    except (InputError, csv.Error):
        return None
    if not start.rows:
        return None
    check_size(label, text.count("\n") * len(start.header))
    body = text.split("\n", start.lines[0] - 1)[-1].rstrip()
    numeric = [position for position, cell in enumerate(start.row(0)) if NUMBER.fullmatch(cell)]
    # pyarrow knows no comments, and no spaces before a quote.
    return continued(start, body, numeric[0]) if numeric and "#" not in body and ' "' not in body else None


def parse_csv(text: str, label: str, column: str | None, has_header: bool | None = None) -> Table:
    """Return the table whose header names `column`. Titles, comments and other tables in the file are passed over."""
    try:
        long = _parse_long(text, label, column, has_header) if len(text) > _LONG else None
        return long or _Parser(text, label, column, has_header).table()
    except csv.Error as error:
        raise InputError(f"{label} is not a CSV table: {error}. Check its quotes.") from None
