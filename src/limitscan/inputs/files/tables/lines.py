"""The lines of a text table as cells: the separator, comments, rulers and remarks."""

import csv
import re
from io import StringIO
from typing import NamedTuple

from limitscan.config.document import NUMBER

START = 100_000  # characters that show how a file is laid out

# A spreadsheet's errors, such as #N/A and #REF!, are no comments. Nor is ROOT's spelling of a final state, #mu#mu,
# or a label in quotes. HEPData puts some of its comments in quotes.
_COMMENT = re.compile(r'^[ \t]*(?:"#[:\s]|#(?!N/A|[A-Z/0]+[!?]|[A-Za-z]{2,}[#^])).*', re.MULTILINE)
_RULER = re.compile(r"^(?=.*(?:---|===|___|\*\*\*))[-=_*+|:,; \t]+$|^```\w*$", re.MULTILINE)
_REMARK = re.compile(r"\s*#(?:\s.*)?$")
_LAST_REMARK = re.compile(r"(?<=[0-9%])\s+#.*")  # elsewhere in a row, 4 #mu is a label
_UNIT = re.compile(r"\[.*\]|\(.*\)")


class Row(NamedTuple):
    line: int
    cells: list[str]


def is_number(cell: str) -> bool:
    """Return whether a cell is a number or a percentage, with either decimal mark."""
    return bool(NUMBER.fullmatch(cell.replace(",", ".").replace("−", "-").rstrip("% ")))


def without_comments(text: str) -> str:
    """Return the text with its comments and rulers blanked, so that the other lines keep their numbers."""
    text = _COMMENT.sub("", text) if "#" in text else text
    return _RULER.sub("", text) if any(3 * mark in text for mark in "-=_*`") else text


def comments(text: str) -> dict[int, str]:
    """Return each comment by its line's number."""
    found, line, position = {}, 1, 0
    for match in _COMMENT.finditer(text) if "#" in text else ():
        line, position = line + text.count("\n", position, match.start()), match.start()
        found[line] = match[0].strip()
    return found


def split(text: str, delimiter: str) -> list[Row]:
    """Return the rows that are not empty."""
    source = StringIO(text.replace("\t", " ") if delimiter == " " else text)
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    rows = []
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(reader.line_num, cells))
    return rows


def delimiter_of(text: str) -> str:
    """Return the separator that most lines hold. Decimal commas go with tabs or semicolons, so those come first."""
    lines = [re.sub('"[^"]*"', "x", line) for line in text[:START].splitlines()]
    lines = [bare for line in lines if (bare := re.sub(r"(?<=[0-9%])\s+#\s.*", "", line).strip())]
    for delimiter in ";\t,| ":
        holding = [line for line in lines if delimiter in line]
        is_padding = delimiter == "\t" and all(re.search(r", *\t", line) for line in holding)
        if 2 * len(holding) > len(lines) and not is_padding:
            # Tabs between numbers only: the header was typed with spaces.
            is_spacing = delimiter == "\t" and all(all(map(NUMBER.fullmatch, line.split("\t"))) for line in holding)
            return " " if is_spacing else delimiter
    return ","


def without_remark(cells: list[str], width: int | None = None) -> list[str]:
    """Return the cells before a remark: a # and a space after a number, or any # after the row's `width` cells."""
    for position, cell in enumerate(cells):
        if "#" not in cell:
            continue
        is_beyond = width is not None and position >= width
        if position and (cell == "#" or (cell[0] == "#" and is_beyond)):
            return cells[:position]
        is_last = position + 1 == width
        before = _REMARK.sub("", _LAST_REMARK.sub("", cell) if is_last else cell)
        if before not in (cell, "") and (is_number(before) or is_last):
            return [*cells[:position], before]
    return cells


def with_units_joined(titles: list[str]) -> list[str]:
    """Return titles that were split at spaces, with `mass [GeV]` as one again."""
    joined = titles[:1]
    for title in titles[1:]:
        joined += [f"{joined.pop()} {title}" if _UNIT.fullmatch(title) else title]
    return joined
