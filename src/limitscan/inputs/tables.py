"""A table's cells: finding columns, picking rows, and numbers with either decimal mark."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite

from limitscan.config.document import NUMBER
from limitscan.errors import InputError
from limitscan.words import suggestion

_PLAIN = re.compile(r"[-+.0-9eE]*")
_SEPARATED = re.compile(r"[-+−]?[0-9]*(?:[.,][0-9]+)+(?:[eE][-+]?[0-9]+)?\s*%?")
_GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2}(?:([.,])[0-9]{3})(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
_EITHER_WAY = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def fold(name: str) -> str:
    """Return a name without the differences that do not count: letter case, spacing, and Unicode's double spellings."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass
class Table:
    """Cells as text. `lines` holds each row's line in the file, for messages."""

    label: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    delimiter: str = ""
    decimal: str | None = None

    def find(self, name: str) -> int | None:
        """Return a column's position, if there is such a column."""
        found = [i for i, title in enumerate(self.header) if title == name]
        found = found or [i for i, title in enumerate(self.header) if fold(title) == fold(name)]
        if len(found) > 1:
            raise InputError(f"{self.label} has {len(found)} columns named {name}. Rename all but one.")
        return found[0] if found else None

    def column(self, name: str) -> int:
        position = self.find(name)
        if position is None:
            raise InputError(f"{self.label} has no column {name}. {suggestion(name, filter(None, self.header))}")
        return position

    def place(self, row: int, column: int) -> str:
        return f"{self.label}, {'line' if self.delimiter else 'row'} {self.lines[row]}, column {self.header[column]}"

    def cell(self, row: int, column: int) -> str:
        """Return a cell; if it is a number, with a decimal point and no separator of thousands."""
        text = self.rows[row][column]
        if not ("," in text or ("." in text and self._mark != ".")) or not _SEPARATED.fullmatch(text):
            return text
        grouped = _GROUPED.fullmatch(text)
        if _EITHER_WAY.fullmatch(text):
            if self._mark:
                return text.replace(",", ".") if self._mark in text else text.replace(",", "").replace(".", "")
        elif grouped:
            return text.replace(grouped[1], "").replace(",", ".")
        else:
            return text.replace(",", ".") if text.count(",") + text.count(".") == 1 else text
        raise InputError(
            f"{self.place(row, column)}: the mark in {text} may stand for decimals or for thousands. "
            'Beside `table`, add decimal: "." or decimal: ",".'
        )

    def plain_numbers(self, rows: Sequence[int], column: int) -> list[float] | None:
        """Return cells that are all plain finite numbers, at the speed that a million events need; otherwise None."""
        texts = [self.rows[row][column] for row in rows]
        if self._mark != "." or not _PLAIN.fullmatch("".join(texts)):
            return None
        try:
            numbers = list(map(float, texts))
        except ValueError:
            return None
        return numbers if isfinite(sum(numbers)) else None

    @cached_property
    def _mark(self) -> str | None:
        """The decimal mark: as given, or as the numbers that can be read only one way show it."""
        if self.decimal:
            return self.decimal
        if self.delimiter != ";" and not any("," in c and _SEPARATED.fullmatch(c) for row in self.rows for c in row):
            return "."
        cells = {cell for row in self.rows for cell in row if not cell.endswith("%")}
        telling = (cell for cell in cells if _SEPARATED.fullmatch(cell) and not _EITHER_WAY.fullmatch(cell))
        last_marks = ((re.findall("[.,]", cell)[-1], cell) for cell in telling)
        marks = {mark for mark, cell in last_marks if cell.count(mark) == 1}
        return marks.pop() if len(marks) == 1 else None


def selected_rows(table: Table, where: dict[str, str]) -> list[int]:
    """Return the rows that have the given value in each of these columns."""
    rows = list(range(len(table.rows)))
    for name, wanted in where.items():
        column = table.column(name)
        cells = {row: table.cell(row, column) for row in rows}
        distinct = dict.fromkeys(cells.values())
        # Where a table holds both `sr` and `SR`, nobody knows whether they are one.
        same = {cell for cell in distinct if _same(cell, wanted)}
        if len(same) > 1 and not NUMBER.fullmatch(wanted):
            raise InputError(
                f"{table.label}: column {name} holds {' and '.join(sorted(same))}. Spell them alike or apart."
            )
        rows = [row for row in rows if cells[row] in same]
        if not rows:
            raise InputError(f"{table.label} has no row where {name} is {wanted}. {suggestion(wanted, distinct)}")
    if not rows:
        raise InputError(f"{table.label} has no rows below its header.")
    return rows


def _same(cell: str, wanted: str) -> bool:
    if NUMBER.fullmatch(cell) and NUMBER.fullmatch(wanted):
        return float(cell) == float(wanted)
    return fold(cell).rstrip(".") == fold(wanted).rstrip(".")
