"""The files that a config names, found without opening them: a user's rules may have yet to make them."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from limitscan.config.base import validate
from limitscan.errors import InputError, located
from limitscan.inputs.files.sources import Sources
from limitscan.inputs.points.grid import PLACEHOLDER, Grid
from limitscan.pipeline.plan.reading import ConfigReader

_IMPORTS = {"histfactory", "patch", "datacard", "workspace", "hs3"}
_FILES = {"table", "root", "patchset", "python", "depends", *_IMPORTS}
_USERS_KEYS = {"derived", "labels", "rename", "where", "axes", "keywords", "factors"}  # their keys are not ours


def _templates(section: Any, interpolated: bool = False) -> Iterator[tuple[str, str, bool]]:
    """Yield each file's key, its name, and whether it is interpolated between points."""
    if isinstance(section, list):
        for part in section:
            yield from _templates(part, interpolated)
    elif isinstance(section, dict):
        interpolated = str(section.get("interpolate", interpolated)).casefold() not in ("false", "no")
        for key, part in section.items():
            names = [name for name in (part if isinstance(part, list) else [part]) if isinstance(name, str)]
            yield from ((key, name, interpolated) for name in names if key in _FILES)
            yield from _templates(None if key in _USERS_KEYS else part, interpolated)


def early_files(reader: ConfigReader) -> list[str]:
    """Return the files that the config names, as far as the config alone tells."""
    fixed = dict.fromkeys(name for _, name, _ in _templates(reader.document) if not PLACEHOLDER.search(name))
    return [*fixed, *([] if has_points_table(reader.document) else point_files(reader))]


def has_points_table(document: Any) -> bool:
    return isinstance(document, dict) and any(_templates({"points": document.get("points")}))


def point_files(reader: ConfigReader, added: Sequence[Mapping[str, str]] = ()) -> list[str]:
    """Return the files of the config's points or, if any are `added`, of those.

    Where the files themselves define the points, or are interpolated between, they are those that exist.
    """
    document, sources = reader.document, Sources(reader.path.parent)
    templates = [entry for entry in _templates(document) if PLACEHOLDER.search(entry[1])]
    if not templates:
        return []
    from limitscan.config.points import Listing
    from limitscan.config.scan import Config
    from limitscan.inputs.channels.reader import Context, Selection
    from limitscan.inputs.files.tables.reading import Tables
    from limitscan.inputs.points.listing import make_grid
    from limitscan.inputs.points.patterns import FilePattern

    with located(reader.path.name):
        context = Context(sources, Tables(sources, document), Selection("blind", ()))
        if added:
            grid = Grid(Listing(tuple(added[0]), [tuple(point[axis] for axis in added[0]) for point in added]))
        else:
            config = validate(Config, document)
            axes = make_grid(config.points, {}, context.tables).axes  # imported files may bring more
            dropped = [point for point in config.drop_points if point.keys() <= axes.keys()]
            grid = make_grid(config.points, {}, context.tables, dropped=dropped)
        context.grid, names = grid, []
        for key, template, interpolated in templates:
            pattern = FilePattern(template, context)
            if interpolated or not set(pattern.axes) <= set(grid.axes):
                names += [] if added else sources.glob("*".join(map(glob.escape, PLACEHOLDER.split(template)[::3])))
                continue
            for point in grid.points:
                names.append(grid.fill(template, point))
                with suppress(InputError):  # an import's file may spell the number otherwise, as in card_62p5.txt
                    names[-1] = sources.label(pattern.path(point)) if key in _IMPORTS else names[-1]
    return list(dict.fromkeys(names))
