"""The tables of a config, in any format."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from limitscan.config.caps import MAX_TABLE_BYTES
from limitscan.config.document import spelling
from limitscan.config.values import TableFile
from limitscan.errors import InputError
from limitscan.inputs.files.sources import Sources, plain_suffix
from limitscan.inputs.files.tables.delimited import parse_csv
from limitscan.inputs.files.tables.hepdata import parse_hepdata
from limitscan.inputs.files.tables.table import Table

PARQUET = (".parquet", ".pq")


def read_table(path: Path, sources: Sources, column: str | None = None, header: bool | None = None) -> Table:
    """Return the table in a file: the one with `column`, if the file holds several."""
    label, suffix = sources.label(path), plain_suffix(path)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{label} is a spreadsheet. Save it as CSV.")
    if suffix in PARQUET:
        from limitscan.inputs.files.tables.arrow import parse_parquet

        return parse_parquet(sources.read(path, MAX_TABLE_BYTES), label)
    text = sources.text(path, MAX_TABLE_BYTES)
    return parse_hepdata(text, label) if suffix in (".yaml", ".yml") else parse_csv(text, label, column, header)


def _references(section: Any) -> Iterator[dict[str, Any]]:
    """Yield each `{table: ...}` in a part of the config."""
    if isinstance(section, dict):
        if isinstance(section.get("table"), str):
            yield section
        for part in section.values():
            yield from _references(part)


def _where(reference: dict[str, Any]) -> dict[str, Any]:
    where = reference.get("where")
    return where if isinstance(where, dict) else {}


class Tables:
    """The tables of one config, each parsed once. `document` is that config as it was written."""

    def __init__(self, sources: Sources, document: Any) -> None:
        self._sources, self._document = sources, document
        self._parsed: dict[tuple[Path, str | None, bool | None], list[Table]] = {}

    def __iter__(self) -> Iterator[Table]:
        return (table for tables in self._parsed.values() for table in tables)

    def read(self, given: TableFile, column: str | None = None) -> Table:
        path = self._sources.path(given.table)
        known = self._parsed.setdefault((path, given.decimal, given.header), [])
        for table in known:
            if column is not None and table.find(column) is not None:
                return table
        table = read_table(path, self._sources, column, given.header)
        table.decimal, table.labels_in_use = given.decimal, self._labels_in_use
        for earlier in known:
            if (earlier.header, earlier.lines) == (table.header, table.lines):
                return earlier
        known.append(table)
        return table

    def columns_in_use(self, name: str) -> list[str]:
        """Return the columns of a file from which the config takes a value, or by which it picks that value's rows."""
        return list(self._columns_in_use.get(self._sources.path(name), ()))

    @cached_property
    def _columns_in_use(self) -> dict[Path, dict[str, None]]:
        found: dict[Path, dict[str, None]] = {}
        for use in _references(self._document):
            if "column" in use:
                titles = dict.fromkeys((spelling(use["column"]), "bin", *_where(use)))
                found.setdefault(self._sources.path(use["table"]), {}).update(titles)
        return found

    @cached_property
    def _labels_in_use(self) -> frozenset[str]:
        return frozenset(spelling(label) for use in _references(self._document) for label in _where(use).values())
