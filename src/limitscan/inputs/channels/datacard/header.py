"""The part of a datacard that ends with the `rate` line: its bins, processes, observations and shape files."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

from limitscan.errors import InputError
from limitscan.inputs.channels.datacard.card import Card, Column, Line, Shapes, is_number

Row: TypeAlias = tuple[Line, list[str]]

_KEYWORDS = ("imax", "jmax", "kmax", "shapes", "bin", "observation", "process", "rate")
_TELLING_TYPES = ("lnN", "lnU", "gmN", "gmM", "shapeN", "rateParam", "extArg", "autoMCStats")
_INTEGER = re.compile(r"[-+]?\d{1,9}", re.ASCII)


def split_header(rows: Sequence[Row], file: str) -> tuple[dict[str, list[Row]], Sequence[Row]]:
    """Return the header's rows by keyword, without that word, and the rows after it. Any other row is a title."""
    in_lower_case = {words[0] for _, words in rows}
    header: dict[str, list[Row]] = {keyword: [] for keyword in _KEYWORDS}
    for position, (line, words) in enumerate(rows):
        keyword = words[0].lower()
        if keyword not in header or (words[0] != keyword and _is_title(rows[position:], in_lower_case)):
            continue
        header[keyword].append((line, words[1:]))
        if keyword == "rate":
            for row in rows[:position]:
                _refuse_stray(*row)
            return header, rows[position + 1 :]
    raise InputError(f"{file} has no `rate` line, so it is not a datacard. Its columns must be separated by spaces.")


def _is_title(rows: Sequence[Row], in_lower_case: set[str]) -> bool:
    """Tell whether the first row is like `Shapes of the signal`, and not a keyword that was typed with a capital."""
    words, following = rows[0][1], rows[1][1] if len(rows) > 1 else [""]
    keyword = words[0].lower()
    if following[0].lower() in ("observation", "process") and len(following) == len(words):
        return False
    if keyword == "shapes":
        return not _names_a_file(words)
    return keyword in in_lower_case


def _names_a_file(words: list[str]) -> bool:
    return len(words) > 3 and (words[3] == "FAKE" or re.search(r"\.[a-z]+$", words[3]) is not None)


def _refuse_stray(line: Line, words: list[str]) -> None:
    """Refuse a line that was meant to count. Combine takes it for a title, and gives the limit of another model."""
    if words[0].lower() == "shape" and _names_a_file(words):
        raise line.error("write `shapes`, with an s, or start the line with # to leave it out.")
    if (
        words[0].lower() not in _KEYWORDS
        and len(words) > 2
        and words[1] in _TELLING_TYPES
        and any(map(is_number, words[2:]))
    ):
        raise line.error(f"a {words[1]} line counts only below `rate`. Move it there, or start it with #.")


def read_header(header: dict[str, list[Row]], file: str) -> Card:
    """Return the card without its systematics."""
    rate_line = header["rate"][0][0]
    if not header["bin"] or len(header["process"]) != 2:
        raise rate_line.error("a `bin` line and two `process` lines, of names and of numbers, must come before `rate`.")
    if len(header["observation"]) > 1:
        raise header["observation"][1][0].error("a second `observation` line. Keep one of them.")
    if len(header["bin"]) > 2:
        raise header["bin"][2][0].error("a third `bin` line. One names the observations, and one the columns.")
    if header["bin"][-1][0].position > header["process"][0][0].position:
        header["bin"].reverse()  # the observations are below the columns
    columns = _columns(header)
    bins = _bins(header["bin"], columns)
    check_count(header["imax"], len(bins), "bins")
    check_count(header["jmax"], len({column.process for column in columns}) - 1, "processes minus one")
    observations = header["observation"][0] if header["observation"] else None
    return Card(file, bins, columns, rate_line, observations, _shapes(header["shapes"]))


def check_count(rows: list[Row], found: int, what: str) -> None:
    """Hold an `imax`, `jmax` or `kmax` line to what the card has: a mismatch may mean that a part was lost."""
    for line, words in rows:
        declared = words[0] if words else ""
        if declared != "*" and line.number(declared, f"the number of {what}") != found:
            raise line.error(f"the number of {what} is {found}, not {declared}. Correct it, or write *.")


def _columns(header: dict[str, list[Row]]) -> list[Column]:
    bin_line, bins = header["bin"][-1]
    rate_line, rates = header["rate"][0]
    for line, words in (*header["process"], (rate_line, rates)):
        if len(words) != len(bins) or not words:
            raise line.error(f"{len(words)} columns, where the `bin` line ({bin_line.position}) has {len(bins)}.")
    names, numbers = header["process"]
    if not all(map(_INTEGER.fullmatch, numbers[1])):
        names, numbers = numbers, names
    if not all(map(_INTEGER.fullmatch, numbers[1])):
        raise names[0].error("one `process` line must hold whole numbers: 0 or less for signals, above 0 for the rest.")
    columns = [
        Column(bin_, process, int(number) <= 0, rate_line.number(rate, f"the rate of {process} in {bin_}"))
        for bin_, process, number, rate in zip(bins, names[1], numbers[1], rates, strict=True)
    ]
    (bin_, process), times = Counter((column.bin, column.process) for column in columns).most_common(1)[0]
    if times > 1:
        raise names[0].error(f"bin {bin_} has {times} columns for process {process}. Merge or rename them.")
    signals = {column.process for column in columns if column.is_signal}
    for column in columns:
        if not column.is_signal and column.process in signals:
            raise numbers[0].error(f"{column.process} is a signal in one bin and a background in {column.bin}.")
    return columns


def _bins(rows: list[Row], columns: list[Column]) -> list[str]:
    """Return the bins in the order of the observations."""
    used = list(dict.fromkeys(column.bin for column in columns))
    if len(rows) == 1:
        return used
    line, declared = rows[0]
    if sorted(declared) != sorted(used):
        odd = sorted(set(declared) ^ set(used)) or [Counter(declared).most_common(1)[0][0]]
        raise line.error(f"this line must name each bin of line {rows[1][0].position} once. See {', '.join(odd[:5])}.")
    return declared


def _shapes(rows: list[Row]) -> dict[tuple[str, str], Shapes | None]:
    shapes: dict[tuple[str, str], Shapes | None] = {}
    for line, words in rows:
        if len(words) < 4 and words[2:] != ["FAKE"]:
            raise line.error("write `shapes PROCESS BIN FILE HISTOGRAM [VARIATIONS]` or `shapes PROCESS BIN FAKE`.")
        process, bin_, file, *names = words
        if (bin_, process) in shapes:
            raise line.error(f"a second `shapes` line for process {process} in bin {bin_}. Keep one of them.")
        shapes[bin_, process] = Shapes(line, file, names[0], names[1] if len(names) > 1 else None) if names else None
    return shapes
