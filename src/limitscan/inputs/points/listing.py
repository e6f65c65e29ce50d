"""Which points a scan has: those that the config lists, those that its files offer, or a selection of these."""

from collections.abc import Mapping, Sequence
from typing import Any

from limitscan.config.points import Listing
from limitscan.config.values import TableFile
from limitscan.errors import InputError, located
from limitscan.inputs.channels.reader import ChannelReader
from limitscan.inputs.files.tables.points import points_in
from limitscan.inputs.files.tables.reading import Tables
from limitscan.inputs.points.grid import Grid
from limitscan.words import suggestion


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


def _listing(points: Listing | TableFile | None, readers: Mapping[str, ChannelReader[Any]], tables: Tables) -> Listing:
    with located("points"):
        is_blind = any(reader.is_blind() or reader.hidden() for reader in readers.values())
        listed = points_in(points, tables, is_blind=is_blind) if isinstance(points, TableFile) else points
    offers = {}
    for name, reader in readers.items():
        with located(reader.where):
            if offer := reader.offered():
                offers[name] = offer
                if not offer.rows:
                    raise InputError("its files hold no point.")
    if listed is None:
        return _union(offers) if offers else Listing((), [()])
    if all(set(offer.axes) <= set(listed.axes) for offer in offers.values()):
        return listed
    offered = _union(offers)
    if not set(listed.axes) < set(offered.axes):
        raise InputError(
            f"points has the axes {', '.join(listed.axes)}, but the imported files have {', '.join(offered.axes)}. "
            "Name them alike, or leave points out."
        )
    return _selection(listed, offered)


def _without(listing: Listing, dropped: Sequence[Mapping[str, str]]) -> Listing:
    """Return the points but those that have all the coordinates of one of the `dropped`."""
    grid, gone = Grid(listing), set()
    keys = [dict(zip(listing.axes, key or (), strict=True)) for key in grid.keys(listing)]
    for given in dropped:
        for axis in given.keys() - grid.axes.keys():
            raise InputError(f"{axis} is not an axis. {suggestion(axis, grid.axes)}")
        wanted = {axis: grid.axes[axis].find(written) for axis, written in given.items()}
        matching = [position for position, key in enumerate(keys) if wanted.items() <= key.items()]
        if not matching:
            raise InputError(f"the scan has no point with {', '.join(map(' '.join, given.items()))}.")
        gone.update(matching)
    if len(gone) == len(keys):
        raise InputError("no point is left.")
    return Listing(listing.axes, [row for position, row in enumerate(listing.rows) if position not in gone])


def make_grid(
    points: Listing | TableFile | None,
    readers: Mapping[str, ChannelReader[Any]],
    tables: Tables,
    added: Sequence[Mapping[str, str]] = (),
    dropped: Sequence[Mapping[str, str]] = (),
) -> Grid:
    """Return the points of the config and its files without the `dropped` ones, and those that refinement `added`."""
    listing = _listing(points, readers, tables)
    with located("drop_points"):
        listing = _without(listing, dropped) if dropped else listing
    grid = Grid(Listing(listing.axes, [*listing.rows, *(tuple(point[a] for a in listing.axes) for point in added)]))
    if added:
        listed = set(grid.keys(listing))
        grid.added = [position for position, point in enumerate(grid.points) if tuple(point.values()) not in listed]
    return grid
