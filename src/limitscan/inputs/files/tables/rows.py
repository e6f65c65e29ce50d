"""Which rows of a table count: those with the wanted labels. Where that is in doubt, the table is refused."""

import re
from collections.abc import Collection, Mapping, Sequence
from math import isclose

from limitscan.errors import InputError
from limitscan.inputs.files.tables.lines import is_number
from limitscan.inputs.files.tables.table import Table, bare, fold, plain_numbers
from limitscan.words import suggestion

_TOTAL = re.compile(r"(?:\S+ )?(?:sub-?)?totals?|total \S+|sum")
_PERHAPS_TOTAL = re.compile(r"|.*total.*|sum.*|somm[ae]|gesamt.*|[σ∑]|(?:over)?all.*|incl.*|combined")


def check_no_slip(
    table: Table, rows: Sequence[int], column: int, taken: Collection[str], others: Mapping[int, Collection[str]]
) -> None:
    """Refuse a row that was meant to be among `rows`, whose label is one of `taken`: a bin or an event would be lost.

    Such a row has the wanted labels in the `others` columns. In this one, it has a label that no `where` asks for and
    that is the wanted one but for case, spacing or markup; or it has none, next to a wanted row.
    """
    labels = table.labels(column)
    names = {bare(name): name for name in sorted(taken) if not is_number(name)}
    folded = set(map(fold, taken))

    def is_stray(row: int) -> bool:
        cell = labels.cells[row]
        is_asked_for = cell in table.labels_in_use or (fold(cell) not in folded and fold(cell) in table.labels_in_use)
        beside = ((table.labels(other).cells[row], wanted) for other, wanted in others.items())
        fits = all(label in wanted or label == cell == "" for label, wanted in beside)
        return cell not in taken and not is_asked_for and fits

    for key, name in names.items():
        for label in sorted(set(labels.spellings.get(key, ())).difference(taken, table.labels_in_use)):
            for row in filter(is_stray, labels.rows[label]):
                raise InputError(
                    f"{table.place(row, column)}: {label!r} looks like {name!r}, but its row would be left out. "
                    "Spell them alike or apart."
                )
    # A spreadsheet saves merged cells with their label in the first row only.
    for row in (r + step for r in rows for step in (-1, 1) if "" in labels.rows and r + step in table.rows):
        if not labels.cells[row] and is_stray(row) and any(map(is_number, table.row(row))):
            raise InputError(f"{table.place(row, column)} is empty. Give each row its label.")


def selected_rows(table: Table, where: Mapping[str, str]) -> Sequence[int]:
    """Return the rows that have the given value in each of these columns. The time goes with their number."""
    if not table.rows:
        raise InputError(f"{table.label} has no rows below its header.")
    taken, found = {}, []
    for name, wanted in where.items():
        labels = table.labels(column := table.column(name))
        taken[column] = labels.standing_for(wanted)
        if not taken[column]:
            raise InputError(f"{table.label} has no row where {name} is {wanted}. {suggestion(wanted, labels.rows)}")
        found.append([labels.rows[label] for label in taken[column]])
    rows: Sequence[int] = table.rows
    if where:
        rows = sorted(row for some in min(found, key=lambda lists: sum(map(len, lists))) for row in some)
    for column, spellings in taken.items() if len(taken) > 1 else ():
        cells = table.labels(column).cells
        rows = [row for row in rows if cells[row] in spellings]
    if not rows:
        raise InputError(f"{table.label} has no row where {' and '.join(map(' is '.join, where.items()))}.")
    for column, spellings in taken.items():
        check_no_slip(table, rows, column, spellings, {key: taken[key] for key in taken if key != column})
    for row in rows if table.commented_lines and 0 not in taken else ():
        if table.lines[row] in table.commented_lines:
            raise InputError(
                f"{table.place(row)}: is {table.row(row)[0]} a row's label, or a comment? Put a label in double "
                "quotes, or a space after a comment's #."
            )
    table.picked_by.update(dict.fromkeys(taken))
    return rows


def _adds_up(table: Table, row: int, others: Sequence[int]) -> bool:
    """Return whether in some column a row's number is the sum of the others', as far as rounding lets one tell."""
    columns = (plain_numbers(table.cells([row, *others], column)) for column in range(len(table.header)))
    return any(n is not None and n[0] and isclose(n[0], n[1:].sum(), rel_tol=0.01) for n in columns)


def check_no_total(table: Table, rows: Sequence[int]) -> None:
    """Refuse a first or last row that is called a total, or that has no proper label and is the sum of the others."""
    if len(rows) < 2:
        return
    for row, opposite, others in ((rows[-1], rows[0], rows[:-1]), (rows[0], rows[-1], rows[1:])):
        pairs = zip(table.row(row), table.row(opposite), strict=True)
        for label, other in ((fold(cell).strip(":*"), fold(other)) for cell, other in pairs if cell != other and other):
            is_called_so = _TOTAL.fullmatch(label) and not _TOTAL.fullmatch(other)
            if is_called_so or (len(others) > 1 and _PERHAPS_TOTAL.fullmatch(label) and _adds_up(table, row, others)):
                raise InputError(f"{table.place(row)} is a total. Remove it or, if it is a bin, give it another label.")
