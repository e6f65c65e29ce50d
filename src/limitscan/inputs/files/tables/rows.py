"""Which rows of a table count. A row is never left out for a slip in its label, nor taken in if it is a total."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from difflib import SequenceMatcher

from limitscan.config.document import NUMBER
from limitscan.errors import InputError
from limitscan.inputs.files.tables.table import Table, fold
from limitscan.words import suggestion

_MARKUP = re.compile(r"[\x00-\x1f*`\"]|</|&\w+;")
_ALIKE = 0.65  # the share of letters that a mistyped label has in common with the right one


def bare(label: str) -> str:
    """Return a label's letters and digits. A sign or a decimal point stays, as in mu+ or SR1.5."""
    return re.sub(r"[\s_]|-(?=[^\W\d])|[.,;:](?!\d)", "", fold(label))


def _spelling_of(wanted: str, cells: Collection[str]) -> set[str]:
    """Return the cells that stand for a label: those that are written as it is or, failing that, nearly so."""
    if NUMBER.fullmatch(wanted):
        return {cell for cell in cells if NUMBER.fullmatch(cell) and float(cell) == float(wanted)}
    alike = [wanted] if wanted in cells else [cell for cell in cells if fold(cell) == fold(wanted)]
    return set(alike[:1])


def _is_typo(label: str, right: str, *, is_between: bool) -> bool:
    """SR1 and SR2 are two names. So are SRA and SRB, unless the one stands among the rows of the other."""
    if re.sub(r"\D", "", label) != re.sub(r"\D", "", right):
        return False
    if len(label) == len(right) and sorted(label) != sorted(right):
        return is_between and sum(map(str.__ne__, label, right)) == 1
    return sorted(label) == sorted(right) or SequenceMatcher(None, label, right).ratio() > _ALIKE


def _mistaken_for(label: str, names: dict[str, str], beside: list[str]) -> str | None:
    """Return which of the `names`, listed by their bare forms, was probably meant. Typos are sought `beside` it."""
    if bare(label) in names:
        return names[bare(label)]
    if _MARKUP.search(label):
        return next((name for name in names.values() if name in label and not _MARKUP.search(name)), None)
    candidates = (name for name in beside if bare(name) in names)
    return next((n for n in candidates if _is_typo(fold(label), fold(n), is_between=beside.count(n) == 2)), None)


def check_no_slip(table: Table, rows: Sequence[int], column: int, cells: Sequence[str], taken: Collection[str]) -> None:
    """Refuse a row that is left out although its cell looks like one of those `taken`: a bin or an event would be lost.

    A label that the config asks for elsewhere is no slip.
    """
    counts, names = Counter(cells), {bare(label): label for label in sorted(taken) if not NUMBER.fullmatch(label)}
    asked_for = set(map(fold, table.labels_in_use)) - set(map(fold, taken))
    doubtful = {cell for cell in counts.keys() - {*taken, *table.labels_in_use} if fold(cell) not in asked_for}
    for position, cell in enumerate(cells) if doubtful else ():
        if cell not in doubtful:
            continue
        neighbours = (*cells[position - 1 : position], *cells[position + 1 : position + 2])
        beside, place = [label for label in neighbours if label in taken], table.place(rows[position], column)
        if not cell:  # as a spreadsheet saves merged cells
            if beside and any(map(NUMBER.fullmatch, table.row(rows[position]))):
                raise InputError(f"{place} is empty. Give each row its label.")
        # A typo comes once, in a column whose other labels repeat.
        elif meant := _mistaken_for(cell, names, beside if counts[cell] == 1 and len(counts) < len(cells) else []):
            raise InputError(
                f"{place}: {cell!r} looks like {meant!r}, but its row would be left out. Spell them alike or apart."
            )
        else:
            doubtful.remove(cell)


def selected_rows(table: Table, where: Mapping[str, str]) -> Sequence[int]:
    """Return the rows that have the given value in each of these columns."""
    if not table.rows:
        raise InputError(f"{table.label} has no rows below its header.")
    columns = {name: table.column(name) for name in where}
    cells = {name: table.cells(table.rows, column) for name, column in columns.items()}
    taken = {name: _spelling_of(wanted, dict.fromkeys(cells[name])) for name, wanted in where.items()}

    def matching(names: Collection[str]) -> Sequence[int]:
        rows: Sequence[int] = table.rows
        for name in names:
            labels, wanted = cells[name], taken[name]
            rows = [row for row in rows if labels[row] in wanted]
            if not rows:
                hint = suggestion(where[name], dict.fromkeys(labels))
                raise InputError(f"{table.label} has no row where {name} is {where[name]}. {hint}")
        return rows

    selected = matching(where)
    for name, column in columns.items():
        candidates = matching([other for other in where if other != name])
        check_no_slip(table, candidates, column, [cells[name][row] for row in candidates], taken[name])
    return selected


def check_no_total(table: Table, rows: Sequence[int]) -> None:
    """Refuse a last row that sums up the others."""
    last = [cell for cell in table.row(rows[-1]) if cell.casefold().rstrip(":") in ("total", "sum")]
    if last and last[0] not in table.row(rows[0]):
        raise InputError(f"{table.place(rows[-1])} is a total. Remove it.")
