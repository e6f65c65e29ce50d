"""A table's cells: finding columns, and numbers with either decimal mark."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from limitscan.config.caps import MAX_TABLE_CELLS
from limitscan.config.document import NUMBER
from limitscan.errors import InputError
from limitscan.model.spec import Array
from limitscan.words import suggestion

_PLAIN = re.compile(r"[-+.0-9eE]*")
_SEPARATED = re.compile(r"[-+−]?[0-9]*(?:[.,][0-9]+)+(?:[eE][-+]?[0-9]+)?\s*%?")
_GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2}(?:([.,])[0-9]{3})(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
_EITHER_WAY = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")
# As French and Swiss spreadsheets write thousands. A plain space is left out: it may stand between two numbers.
_SPACERS = "\xa0\u2009\u202f'’"
_SPACED = re.compile(rf"[-+−]?[1-9][0-9]{{0,2}}([{_SPACERS}])[0-9]{{3}}(?:\1[0-9]{{3}})*(?:[.,][0-9]+)?")
# Terminal colours, HTML, invisible characters, quotes, spacing and punctuation.
_DECORATION = re.compile(
    r"\x1b\[[0-9;]*m|</?[a-z]+>|&\w+;|[\x00-\x1f\u200b-\u200f\ufeff`\"\s_]|-(?=[^\W\d])|[.,;:](?!\d)"
)
# By decimal mark, a line with a number that can have no other.
_TELLING = {
    mark: rf"(?m)^(?!{_EITHER_WAY.pattern}$)[-+−]?[0-9]*(?:[{other}{_SPACERS}][0-9]+)*[{mark}][0-9]+(?:[eE][-+]?\d+)?$"
    for mark, other in (".,", ",.")
}


def fold(name: str) -> str:
    """Return a name without the differences that do not count: letter case, spacing, and Unicode's double spellings."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def bare(label: str) -> str:
    """Return the letters and digits of a label's first line. A sign, star or point stays, as in mu+, Z* or SR1.5."""
    return _DECORATION.sub("", fold(re.sub(r"(?s)^\*+(.+?)\*+$|[\t\n].*", r"\1", label)))


def column_number(name: str, width: int) -> int | None:
    """Return the number, from 1, that may stand for one of `width` columns."""
    return int(name) if re.fullmatch("[1-9][0-9]{0,5}", name) and int(name) <= width else None


def plain_numbers(texts: Sequence[str]) -> Array | None:
    """Return texts that are all plain finite numbers, without a Python call for each; otherwise None."""
    try:
        numbers = np.fromiter(map(float, texts), float, len(texts))
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() and _PLAIN.fullmatch("".join(texts)) else None


def check_size(label: str, cells: int) -> None:
    if cells > MAX_TABLE_CELLS:
        raise InputError(f"{label} has more cells than the limit of {MAX_TABLE_CELLS:,}. Drop columns, or split it.")


class Labels:
    """A column that picks rows."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.cells = cells
        self.rows: dict[str, list[int]] = {}
        for row, cell in enumerate(cells):
            self.rows.setdefault(cell, []).append(row)
        self.spellings: dict[str | float, list[str]] = {}  # the labels, by their number or their `bare` form
        for label in self.rows:
            self.spellings.setdefault(float(label) if NUMBER.fullmatch(label) else bare(label), []).append(label)

    def standing_for(self, wanted: str) -> list[str]:
        """Return the labels that are this number, or the one that is this text, if need be in another letter case."""
        if NUMBER.fullmatch(wanted):
            return self.spellings.get(float(wanted), [])
        alike = [label for label in self.spellings.get(bare(wanted), ()) if fold(label) == fold(wanted)]
        return [wanted] if wanted in self.rows else alike[:1]


class Table:
    """Cells as text, by column. `lines` holds each row's line in the file, for messages."""

    decimal: str | None = None
    labels_in_use: frozenset[str] = frozenset()  # all that some `where` of the config asks for
    commented_lines: frozenset[int] = frozenset()  # of rows that start with #, and so may be comments
    lists_events = False

    def __init__(
        self, label: str, header: list[str], columns: dict[int, Sequence[str]], lines: Sequence[int], delimiter: str
    ) -> None:
        self.label, self.header, self.lines, self.delimiter = label, header, lines, delimiter
        self._columns = columns
        self._labels: dict[int, Labels] = {}
        self.used = np.zeros(len(lines), bool)  # the rows from which a number or a point was taken
        self.picked_by: dict[int, None] = {}  # the columns by which they were chosen

    @property
    def rows(self) -> range:
        return range(len(self.lines))

    def find(self, name: str) -> int | None:
        """Return a column's position, by its title or, where no title is a number, by its number."""
        found = self._by_folded_title.get(fold(name), [])
        found = [position for position in found if self.header[position] == name] or found
        if len(found) > 1:
            raise InputError(f"{self.label} has {len(found)} columns named {name}. Rename all but one.")
        if not found and (number := column_number(name, len(self.header))):
            return None if any(map(NUMBER.fullmatch, self.header)) else number - 1
        return found[0] if found else None

    def column(self, name: str) -> int:
        position = self.find(name)
        if position is None:
            titles = map(self.title, range(len(self.header)))
            raise InputError(f"{self.label} has no column {name}. {suggestion(name, titles)}")
        return position

    def title(self, column: int) -> str:
        """Return how a config would name a column."""
        return self.header[column] or str(column + 1)

    def labels(self, column: int) -> Labels:
        if column not in self._labels:
            self._labels[column] = Labels(self.cells(self.rows, column))
        return self._labels[column]

    def note_use(self, rows: Sequence[int]) -> None:
        self.used[slice(None) if rows == self.rows else list(rows)] = True

    def place(self, row: int, column: int | None = None) -> str:
        place = f"{self.label}, {'line' if self.delimiter else 'row'} {self.lines[row]}"
        return place if column is None else f"{place}, column {self.title(column)}"

    def texts(self, column: int) -> Sequence[str]:
        """Return a column as it is written."""
        return self._columns[column]

    def row(self, row: int) -> list[str]:
        return [self._columns[column][row] for column in range(len(self.header))]

    def cells(self, rows: Sequence[int], column: int) -> list[str]:
        """Return cells; those that are numbers, with a decimal point and no separator of thousands."""
        written = self.texts(column)
        texts = [written[row] for row in rows]
        joined = "".join(texts)
        if not any(mark in joined for mark in f",{_SPACERS}") and ("." not in joined or self._mark == "."):
            return texts
        return [self._with_point(text, row, column) for row, text in zip(rows, texts, strict=True)]

    def plain_numbers(self, rows: Sequence[int], column: int) -> Array | None:
        return plain_numbers(self.cells(rows, column))

    def _with_point(self, text: str, row: int, column: int) -> str:
        if not _SEPARATED.fullmatch(text):
            return text.replace(spaced[1], "").replace(",", ".") if (spaced := _SPACED.fullmatch(text)) else text
        if not _EITHER_WAY.fullmatch(text):
            if grouped := _GROUPED.fullmatch(text):
                return text.replace(grouped[1], "").replace(",", ".")
            return text.replace(",", ".") if text.count(",") + text.count(".") == 1 else text
        if self._mark is None:
            raise InputError(
                f"{self.place(row, column)}: the mark in {text} may stand for decimals or for thousands. "
                'Beside `table`, add decimal: "." or decimal: ",".'
            )
        return text.replace(",", ".") if self._mark in text else text.replace(",", "").replace(".", "")

    @cached_property
    def _by_folded_title(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, title in enumerate(self.header):
            positions.setdefault(fold(title), []).append(position)
        return positions

    def _holds_commas(self, column: int) -> bool:
        return "," in "".join(self.texts(column))

    @cached_property
    def _mark(self) -> str | None:
        """The decimal mark: as given, or as the numbers that can be read only one way show it."""
        if self.decimal:
            return self.decimal
        columns = range(len(self.header))
        suspects = (cell for column in filter(self._holds_commas, columns) for cell in self.texts(column))
        if self.delimiter != ";" and not any("," in cell and _SEPARATED.fullmatch(cell) for cell in suspects):
            return "."
        cells = "\n".join("\n".join(self.texts(column)) for column in columns)
        marks = [mark for mark, telling in _TELLING.items() if mark in cells and re.search(telling, cells)]
        return marks[0] if len(marks) == 1 else None
