"""Many like channels, one for each row of a table. `{title}` in their settings stands for that row's cell."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from limitscan.config.base import validate
from limitscan.config.channels import ChannelSettings, ForEach
from limitscan.config.document import NUMBER, Written, spelling
from limitscan.config.values import TableFile
from limitscan.errors import InputError, located
from limitscan.inputs.channels.reader import ChannelReader, Context, open_channel
from limitscan.inputs.files.tables.rows import check_no_total, selected_rows
from limitscan.inputs.files.tables.table import Table
from limitscan.inputs.files.tables.values import numbers_in
from limitscan.inputs.points.grid import PLACEHOLDER, Point
from limitscan.model.formula import evaluate, names_in, parse
from limitscan.model.spec import Channel, Model
from limitscan.model.transforms.combine import merge
from limitscan.words import suggestion


class ForEachSettings(ChannelSettings):
    """A channel that is repeated for each row of a table. Its other keys are those of its kind."""

    for_each: ForEach
    """The table."""


def _as_written(text: str) -> Any:
    if not NUMBER.fullmatch(text):
        return text
    number = Written(text)
    number.text = text
    return number


def _has_row(table: Table, where: dict[str, Any]) -> bool:
    """Say whether a row has all these labels. The first, the channel's name, may be absent, but no other."""
    (title, name), *others = ((title, spelling(label)) for title, label in where.items())
    labels = table.labels(table.column(title))
    own = {row for label in labels.standing_for(name) for row in labels.rows[label]}
    return bool(own.intersection(selected_rows(table, dict(others))) if others else own)


class Reader(ChannelReader[ForEachSettings]):
    Settings = ForEachSettings

    def __init__(self, name: str, given: dict[str, Any], context: Context) -> None:
        shared = ForEachSettings.model_fields.keys() - {"only_signals"}
        super().__init__(name, {key: value for key, value in given.items() if key in shared}, context)
        self._pattern = {key: value for key, value in given.items() if key != "for_each"}
        self._labelled: dict[str, Table | None] = {}

    def prepare(self) -> None:
        given = self.settings.for_each
        with located(f"{self.where}.for_each"):
            self._table = self.context.tables.read(given, given.column)
            self._column = self._table.column(given.column)
            rows = selected_rows(self._table, given.where)
            self._check_rows(list(rows))
            self._derived = {name: dict(self._derive(text, list(rows))) for name, text in given.derived.items()}
        self._table.note_use(rows)
        self._readers = list(map(self._open, rows))
        self.notes += [note for reader in self._readers for note in reader.notes]

    def _check_rows(self, rows: list[int]) -> None:
        check_no_total(self._table, rows)
        labels = self._table.labels(self._column)
        for row in rows:
            same = {other for label in labels.standing_for(labels.cells[row]) for other in labels.rows[label]}
            if not labels.cells[row] or any(other < row and other in rows for other in same):
                problem = "comes twice" if labels.cells[row] else "is empty"
                raise InputError(f"{self._table.place(row, self._column)} {problem}. Give each row a name of its own.")

    def _derive(self, text: str, rows: list[int]) -> Iterator[tuple[int, str]]:
        expression = parse(text)
        columns = {title: numbers_in(self._table, rows, title)[0].tolist() for title in names_in(expression)}
        for index, row in enumerate(rows):
            yield row, repr(float(evaluate(expression, {title: cells[index] for title, cells in columns.items()})))

    def _open(self, row: int) -> ChannelReader[Any]:
        with located(self.where):
            given = self._filled(self._pattern, row)
        for data in ("observed", "log_likelihood"):
            if data in given and given[data] == self._pattern[data]:
                raise InputError(
                    f"{self.where}.{data} is the same for every row, so the data would count many times. Take them "
                    f'from a table with the column {self.settings.for_each.column}, or from a cell: "{{title}}".'
                )
        reader = open_channel(f"{self.name}_{self._table.labels(self._column).cells[row]}", given, self.context)
        if reader.is_import:
            raise InputError(f"{self.where}: for_each makes typed channels. Give each import an entry of its own.")
        reader.entry = self.name
        reader.prepare()
        return reader

    def _filled(self, given: Any, row: int) -> Any:
        """Return a part of the settings for one row."""
        if isinstance(given, str):
            return self._text(given, row)
        if isinstance(given, list):
            return type(given)(self._filled(item, row) for item in given)
        if not isinstance(given, dict):
            return given
        if list(given.values()) == [None]:  # YAML's reading of {title} without quotes
            return self._text(f"{{{next(iter(given))}}}", row)
        filled = {self._text(key, row, is_key=True): self._filled(item, row) for key, item in given.items()}
        label = self._table.labels(self._column).cells[row]
        if (events := self._with_labels(filled.get("events"))) and not _has_row(events, filled["events"]["where"]):
            return filled | {"events": []}
        if self._with_labels(filled):
            return filled | {"where": {self.settings.for_each.column: label} | filled.get("where", {})}
        return filled

    def _text(self, text: str, row: int, *, is_key: bool = False) -> Any:
        is_whole = bool(PLACEHOLDER.fullmatch(text))

        def cell(match: re.Match[str]) -> str:
            title, is_axis = match[1], match[1] in self.context.grid.axes
            if title in self._derived:
                return self._derived[title][row]
            column = self._table.find(title)
            if column is None and (is_key or is_whole) and not is_axis:
                titles = [*self._table.header, *self._derived]
                raise InputError(f"{self._table.label} has no column {title}. {suggestion(title, titles)}")
            if column is None:
                return match[0]
            if is_axis:
                raise InputError(f"{match[0]} is both an axis and a column of {self._table.label}. Rename one.")
            if not (content := self._table.cells([row], column)[0]):
                raise InputError(f"{self._table.place(row, column)}: the cell is empty. Write 0 if that is meant.")
            return content

        filled = PLACEHOLDER.sub(cell, text)
        return _as_written(filled) if is_whole and not is_key else filled

    def _with_labels(self, given: Any) -> Table | None:
        """Return the table that a part of the settings names, if it has the column of the rows' names."""
        if not isinstance(given, dict) or not isinstance(name := given.get("table"), str):
            return None
        file = validate(TableFile, {key: value for key, value in given.items() if key in TableFile.model_fields})
        if name not in self._labelled:
            title, grid = self.settings.for_each.column, self.context.grid
            own = spelling(given["column"]) if "column" in given else None
            table = self.context.tables.read(file.in_file(grid.fill(name, grid.points[0])), own)
            # A column's number says nothing about another file.
            is_labelled = table is self._table or (not title.isdigit() and table.find(title) is not None)
            self._labelled[name] = table if is_labelled else None
            if is_labelled:
                self._check_labels(table)
        return self._labelled[name]

    def _check_labels(self, table: Table) -> None:
        """Refuse a row, such as an event, that belongs to none of the channels."""
        column, known = table.column(self.settings.for_each.column), self._table.labels(self._column)
        for label, rows in table.labels(column).rows.items():
            if not known.standing_for(label):
                raise InputError(
                    f"{table.place(rows[0], column)}: {self._table.label} has no {label!r}. Correct it, or add it "
                    "there: for_each takes `where`, to leave rows out."
                )

    @property
    def lacks_backgrounds(self) -> bool:
        return self._readers[0].lacks_backgrounds

    def has(self, point: Point) -> bool:
        return all(reader.has(point) for reader in self._readers)

    def model(self, point: Point) -> Model:
        model = merge({reader.name: reader.model(point) for reader in self._readers})
        if self.notes and not any(c.observed is None or c.observed.any() for c in model.channels):
            raise InputError(f"{self.notes[0]}. No event of any row is left: check their unit.")
        return model

    def completed(self, model: Model) -> Model:
        channels: list[Channel] = []
        for reader, channel in zip(self._readers, model.channels, strict=True):
            model = reader.completed(replace(model, channels=(channel,)))
            channels += model.channels
        return replace(model, channels=tuple(channels))
