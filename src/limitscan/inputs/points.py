"""Which points a scan has: those that the config lists, those that its files offer, or a selection of these."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from limitscan.config.document import spelling
from limitscan.config.points import Listing
from limitscan.config.values import TableFile
from limitscan.errors import InputError, located
from limitscan.inputs.grid import Grid, as_number
from limitscan.inputs.reader import ChannelReader
from limitscan.inputs.sources import Sources
from limitscan.inputs.table_formats import read_table
from limitscan.inputs.tables import Table, fold, selected_rows


def _columns_in_use(section: Any, path: Path, sources: Sources) -> Iterator[str]:
    """Yield the columns of a table from which some value in this part of the config is taken or picked."""
    if isinstance(section, dict):
        if isinstance(section.get("table"), str) and "column" in section and sources.path(section["table"]) == path:
            where = section.get("where")
            yield from (spelling(section["column"]), "bin", *(where if isinstance(where, dict) else ()))
        for part in section.values():
            yield from _columns_in_use(part, path, sources)


def _axis_titles(table: Table, settings: TableFile, in_use: Sequence[str]) -> list[str]:
    """Return every column of a plain list of points. In a table with values, the first that tell points apart."""
    taken = {fold(title) for title in (*settings.where, *in_use)}
    columns = [column for column, title in enumerate(table.header) if title and fold(title) not in taken]

    def count(columns: list[int]) -> int:
        return len({tuple([row[column] for column in columns]) for row in table.rows})

    if in_use and len(columns) > 1:
        every_point = count(columns)
        columns = next(columns[:n] for n in range(1, len(columns) + 1) if count(columns[:n]) == every_point)
    return [table.header[column] for column in columns]


def _from_table(settings: TableFile, document: Any, sources: Sources) -> Listing:
    path = sources.path(settings.table)
    table = read_table(path, settings, sources, next(iter(settings.axes.values()), None))
    in_use = list(_columns_in_use(document, path, sources))
    titles = settings.axes or {title: title for title in _axis_titles(table, settings, in_use)}
    columns = [table.column(title) for title in titles.values()]
    rows = selected_rows(table, settings.where)
    cells = [[table.cell(row, column) for row in rows] for column in columns]
    for column, texts in zip(columns, cells, strict=True):
        odd = [position for position, text in enumerate(texts) if as_number(text) is None]
        if "" in texts or 0 < 2 * len(odd) < len(texts):
            position = texts.index("") if "" in texts else odd[0]
            place = table.place(rows[position], column)
            raise InputError(f"{place}: {texts[position]!r} is not a coordinate. Correct it, or remove the row.")
    if not columns:
        raise InputError(f"{table.label} has no column left for an axis. Name them, as in axes: {{mass: m}}.")
    return Listing(tuple(titles), list(zip(*cells, strict=True)))


def _on_axes(listing: Listing, axes: tuple[str, ...]) -> Listing:
    order = [listing.axes.index(axis) for axis in axes]
    return Listing(axes, [tuple(row[i] for i in order) for row in listing.rows])


def _union(offers: Mapping[str, Listing]) -> Listing:
    """Return every point of the entries with the most axes. The others broadcast."""
    owner = max(offers, key=lambda name: len(offers[name].axes))
    axes = offers[owner].axes
    for name, offer in offers.items():
        if not set(offer.axes) <= set(axes):
            raise InputError(
                f"channels.{name} has the axes {', '.join(offer.axes)}, but {owner} has {', '.join(axes)}. "
                "Name them alike; for a patchset, with axes: {name: label}."
            )
    complete = (_on_axes(offer, axes) for offer in offers.values() if len(offer.axes) == len(axes))
    return Listing(axes, [row for offer in complete for row in offer.rows])


def _selection(listed: Listing, offered: Listing) -> Listing:
    """Return the offered points that have the listed coordinates on some of their axes."""
    grid = Grid(listed)
    found = grid.positions(_on_axes(offered, listed.axes))
    rows = []
    for point in grid.points:
        if tuple(point.values()) not in found:
            raise InputError(f"points: no imported model has {grid.describe(point)}.")
        rows += [offered.rows[position] for position in found[tuple(point.values())]]
    return Listing(offered.axes, rows)


def make_grid(
    points: Listing | TableFile | None, readers: Mapping[str, ChannelReader[Any]], document: Any, sources: Sources
) -> Grid:
    """Return the points. `document` is the whole config as it was written."""
    with located("points"):
        listed = _from_table(points, document, sources) if isinstance(points, TableFile) else points
    offers = {}
    for name, reader in readers.items():
        with located(reader.where):
            if offer := reader.offered():
                offers[name] = offer
                if not offer.rows:
                    raise InputError("its files hold no point.")
    if listed is None:
        return Grid(_union(offers) if offers else Listing((), [()]))
    if all(set(offer.axes) <= set(listed.axes) for offer in offers.values()):
        return Grid(listed)
    offered = _union(offers)
    if not set(listed.axes) < set(offered.axes):
        raise InputError(
            f"points has the axes {', '.join(listed.axes)}, but the imported files have {', '.join(offered.axes)}. "
            "Name them alike, or leave points out."
        )
    return Grid(_selection(listed, offered))
