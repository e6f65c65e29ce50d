"""Which points a scan has: those that the config lists, those that its files offer, or a selection of these."""

from collections.abc import Mapping
from typing import Any

from limitscan.config.points import Listing
from limitscan.config.values import TableFile
from limitscan.errors import InputError, located
from limitscan.inputs.channels.reader import ChannelReader
from limitscan.inputs.files.tables.points import points_in
from limitscan.inputs.files.tables.reading import Tables
from limitscan.inputs.points.grid import Grid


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


def make_grid(points: Listing | TableFile | None, readers: Mapping[str, ChannelReader[Any]], tables: Tables) -> Grid:
    with located("points"):
        listed = points_in(points, tables) if isinstance(points, TableFile) else points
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
