"""File names with coordinates in them, such as `ws_{mass}.json`."""

import glob
import re
from functools import cached_property
from pathlib import Path

from limitscan.config.points import Listing
from limitscan.errors import InputError
from limitscan.inputs.channels.reader import Context
from limitscan.inputs.points.grid import PLACEHOLDER, Key, Point
from limitscan.words import suggestion


class FilePattern:
    """The files that a name stands for. Without braces it is one file, which serves every point."""

    def __init__(self, template: str, context: Context) -> None:
        self.context = context
        self.template = str(context.sources.path(template) if template.startswith("~") else Path(template))
        is_literal = "{" in template and context.sources.glob(glob.escape(self.template))
        self.axes = () if is_literal else tuple(dict.fromkeys(name for name, _ in PLACEHOLDER.findall(template)))

    @cached_property
    def _files(self) -> dict[str, tuple[str, ...]]:
        """The matching files, each with its coordinates as they are spelt in its name."""
        pieces = PLACEHOLDER.split(self.template)
        literals, groups = pieces[::3], [f"g{self.axes.index(name)}" for name in pieces[1::3]]
        expression = re.escape(literals[0])
        for position, (group, literal) in enumerate(zip(groups, literals[1:], strict=True)):
            expression += f"(?P={group})" if group in groups[:position] else f"(?P<{group}>[^/]+?)"
            expression += re.escape(literal)
        names = self.context.sources.glob("*".join(map(glob.escape, literals)))
        return {name: match.groups() for name in names if (match := re.fullmatch(expression, name))}

    @cached_property
    def _by_key(self) -> dict[Key, list[str]]:
        grid, names = self.context.grid, list(self._files)
        for axis in self.axes:
            if axis not in grid.axes:
                raise InputError(f"{self.template}: {axis} is not an axis. {suggestion(axis, grid.axes)}")
        positions = grid.positions(Listing(self.axes, list(self._files.values())))
        return {key: [names[position] for position in found] for key, found in positions.items()}

    def offered(self) -> Listing | None:
        if not self.axes:
            return None
        if not self._files:
            raise InputError(f"no file matches {self.template}. Paths are relative to {self.context.sources.folder}.")
        return Listing(self.axes, list(self._files.values()))

    def _candidates(self, point: Point) -> list[str]:
        """Return the file named as the point is spelt or, failing that, those whose numbers are the point's."""
        by_key = self._by_key
        name = self.context.grid.fill(self.template, point)
        return [name] if name in self._files else by_key.get(tuple(point[axis] for axis in self.axes), [])

    def has(self, point: Point) -> bool:
        return not self.axes or bool(self._candidates(point))

    def path(self, point: Point) -> Path:
        names = self._candidates(point) if self.axes else [self.template]
        if len(names) == 1:
            return self.context.sources.path(names[0])
        grid = self.context.grid
        if names:
            raise InputError(f"both {names[0]} and {names[1]} are files for {grid.describe(point)}. Remove one.")
        raise InputError(
            f"there is no file {grid.fill(self.template, point)} for {grid.describe(point)}. "
            "Add it, or leave that point out."
        )
