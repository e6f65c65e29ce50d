"""A data file of a HEPData record, in YAML, as a table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from limitscan.config.document import parse_yaml, spelling
from limitscan.config.values import read_number
from limitscan.errors import InputError, located
from limitscan.inputs.files.tables.table import Table

Column = tuple[str, Sequence[str]]


def _title(variable: dict[str, Any]) -> str:
    name, units = spelling(variable["header"]["name"]).strip(), variable["header"].get("units")
    return f"{name} [{spelling(units)}]" if units else name


def _cell(entry: dict[str, Any], key: str) -> str:
    return "" if entry.get(key) is None else spelling(entry[key]).strip()


def _independent(variable: dict[str, Any]) -> Iterator[Column]:
    title, entries = _title(variable), variable["values"]
    is_binned = any("low" in entry for entry in entries)
    centres = [_cell(e, "value") or repr((float(e["low"]) + float(e["high"])) / 2) for e in entries]
    yield title, centres
    for end in ("low", "high") if is_binned else ():
        yield f"{title} {end.upper()}", [_cell(entry, end) for entry in entries]


def _errors(entry: dict[str, Any]) -> dict[str, str]:
    """Return an entry's errors, signed and in the unit of its value, by `LABEL +` and `LABEL -`."""
    found, seen = {}, Counter[str]()
    for error in entry.get("errors") or ():
        seen[label := _cell(error, "label") or "error"] += 1
        label += f" {seen[label]}" if seen[label] > 1 else ""
        sides = error.get("asymerror") or dict.fromkeys(("plus", "minus"), error["symerror"])
        for side, sign in (("plus", "+"), ("minus", "-")):
            size, is_percentage = read_number(_cell(sides, side) or 0)  # a one-sided error has '' on the other side
            size *= abs(read_number(entry["value"])[0]) if is_percentage else 1
            found[f"{label} {sign}"] = repr(-size if sign == "-" and "symerror" in error else size)
    return found


def _qualified(variables: list[dict[str, Any]]) -> list[str]:
    """Return the titles. Variables of one name are told apart by the qualifiers that they do not share."""
    titles = list(map(_title, variables))
    qualifiers = [[(_cell(q, "name"), _cell(q, "value")) for q in v.get("qualifiers") or ()] for v in variables]
    qualified = []
    for title, own in zip(titles, qualifiers, strict=True):
        namesakes = [other for name, other in zip(titles, qualifiers, strict=True) if name == title]
        telling = [value for name, value in own if not all((name, value) in other for other in namesakes)]
        qualified.append(f"{title} ({', '.join(telling)})" if telling else title)
    return qualified


def _dependent(title: str, entries: list[dict[str, Any]]) -> Iterator[Column]:
    yield title, [_cell(entry, "value") for entry in entries]
    errors = list(map(_errors, entries))
    for name in dict.fromkeys(name for row in errors for name in row):
        yield f"{title} {name}", [row.get(name, "") for row in errors]


def parse_hepdata(text: str, label: str) -> Table:
    """Return a column for each variable, for its bins' ends, and for each side of each of its errors."""
    with located(label):
        document = parse_yaml(text)
    try:
        dependent = document["dependent_variables"]
        columns = [column for variable in document["independent_variables"] for column in _independent(variable)]
        for title, variable in zip(_qualified(dependent), dependent, strict=True):
            columns += _dependent(title, variable["values"])
        (length,) = {len(cells) for _, cells in columns}
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(
            f"{label} is not a data file of HEPData, with independent_variables and dependent_variables that each "
            "have a header and equally many values. Give the file of one table, or check it with hepdata-validate."
        ) from None
    titles = [title for title, _ in columns]
    return Table(label, titles, dict(enumerate(cells for _, cells in columns)), range(1, length + 1), "")
