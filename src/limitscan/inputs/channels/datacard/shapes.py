"""Where a process's histograms are: from a card's `shapes` lines to a file and the names in it."""

import glob
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.channels.datacard.card import TABLES, Card, Shapes, Stored
from limitscan.inputs.channels.datacard.shape_tables import ShapeTable
from limitscan.inputs.channels.datacard.workspaces.shapes import WorkspaceShapes, histogram_in
from limitscan.inputs.files.root.histograms import RootFile, open_root
from limitscan.inputs.files.root.th1 import Histogram
from limitscan.inputs.files.sources import Sources, plain_suffix
from limitscan.inputs.points.grid import Grid, Point
from limitscan.inputs.roofit.graph import Dataset, Node
from limitscan.model.spec import Array

_OTHER_FRAMES = (".json", ".html", ".pkl", ".xlsx", ".h5")
_SYSTEMATIC = "$SYSTEMATIC"


class Source(NamedTuple):
    """One process's shapes. `$SYSTEMATIC` is still open in `path` and `variations`.

    With a `total`, every histogram is scaled to that sum.
    """

    sources: Sources
    channel: str
    path: str
    name: str
    variations: str | None
    is_in_workspace: bool = False
    total: float | None = None

    def __str__(self) -> str:
        return f"{self.name} in {self.sources.label(Path(self.path))}"

    def nominal(self) -> Histogram:
        histogram = self._read("", self.name)
        return histogram if self.total is None else histogram._replace(values=self._scaled(histogram.values))

    def exists(self) -> bool:
        return self.name in self._file("")

    def found(self, variation: str = "") -> Node | Dataset:
        """Return the object in a workspace."""
        return self._workspaces(variation).find(self._name(variation) if variation else self.name)

    def norm(self) -> Node | None:
        return self._workspaces("").norm(self.name)

    def has(self, template: str) -> bool:
        """Return whether a systematic has histograms. With only one of the two it has, and reading them fails."""
        if self.variations is None:
            return False
        return any(self._name(template + end) in self._file(template + end) for end in ("Up", "Down"))

    def varied(self, variations: Sequence[str], n_bins: int) -> Array:
        """Return a row of contents for each variation."""
        names, rows = list(map(self._name, variations)), np.empty((len(variations), n_bins))
        nominal = histogram_in(self.found()) if variations and self.is_in_workspace else None
        # A single axis is not read again for each variation, which saves most of the time.
        is_flat = self.is_in_workspace and (nominal is None or len(nominal.variables) == 1)
        for row, variation, name in zip(rows, variations, names, strict=True):
            values = self._workspaces(variation).contents(name) if is_flat else self._read(variation, name).values
            if len(values) != n_bins:
                raise InputError(f"{name} has {len(values)} bins, but {self} has {n_bins}.")
            row[:] = values
        for name, total in zip(names, rows.sum(axis=1).tolist(), strict=True):
            if not 0 < total < np.inf:
                raise InputError(f"{name} sums to {total:g}. Fill it, or write - for this process's entry.")
        return self._scaled(rows)

    def _scaled(self, values: Array) -> Array:
        return values if self.total is None else values * (self.total / values.sum(axis=-1, keepdims=True))

    def _read(self, variation: str, name: str) -> Histogram:
        file = self._file(variation)
        return file.histogram(name, self.channel) if isinstance(file, ShapeTable) else file.histogram(name)

    def _name(self, variation: str) -> str:
        if self.variations is None or _SYSTEMATIC not in self.variations + self.path:
            raise InputError(f"end this line with a pattern that finds {variation}, such as $PROCESS_$SYSTEMATIC.")
        return self.variations.replace(_SYSTEMATIC, variation)

    def _file(self, variation: str) -> RootFile | ShapeTable | WorkspaceShapes:
        if self.is_in_workspace:
            return self._workspaces(variation)
        path = self.path.replace(_SYSTEMATIC, variation)
        return self.sources.once(("shapes", path), lambda: _open(Path(path), self.sources))

    def _workspaces(self, variation: str) -> WorkspaceShapes:
        path = self.path.replace(_SYSTEMATIC, variation)
        return self.sources.once(("workspace shapes", path), lambda: WorkspaceShapes(Path(path), self.sources))


def _open(path: Path, sources: Sources) -> RootFile | ShapeTable:
    return ShapeTable(path, sources) if plain_suffix(path) in TABLES else open_root(path, sources)


def shapes_of(card: Card, bin_: str, process: str) -> Shapes | None:
    """Return the most specific line for a process, or None in a counting bin."""
    for key in ((bin_, process), (bin_, "*"), ("*", process), ("*", "*")):
        if key in card.shapes:
            return card.shapes[key]
    if card.shapes:
        raise card.rate_line.error(
            f"no `shapes` line covers {process} in bin {bin_}. If it only counts events, add `shapes * {bin_} FAKE`."
        )
    return None


def keywords_at(point: Point, given: Mapping[str, str], grid: Grid) -> dict[str, str]:
    """Return what each `$WORD` stands for: the axes, MASS, and the config's. As in Combine, 125.0 is written 125."""
    axes = {axis: value if isinstance(value, str) else f"{value:.15g}" for axis, value in point.items()}
    for axis in point:
        if axis.lower() == "mass":
            axes["MASS"] = axes[axis]
    return axes | {word: grid.fill(template, point) for word, template in given.items()}


def prefixes(file: str) -> list[str]:
    """Return a path and the folders above it, the longest first."""
    return [str(path) for path in (PurePosixPath(file), *PurePosixPath(file).parents)]


class Finder:
    """Finds a card's files at one point. `moved` says where the files are now that start with some prefixes."""

    def __init__(self, card: Path, keywords: Mapping[str, str], moved: Mapping[str, str], sources: Sources) -> None:
        self._folder, self._moved, self._sources = card.parent, moved, sources
        self._keywords = {**keywords, "SYSTEMATIC": _SYSTEMATIC}
        words = sorted([*self._keywords, "CHANNEL", "PROCESS"], key=len, reverse=True)
        self._keyword = re.compile(r"\$(?:({0})|\{{({0})\}})".format("|".join(map(re.escape, words))))

    def source(self, shapes: Shapes, channel: str, process: str) -> Source:
        """Return the histograms that a line stands for. Most lines mean the same at every point."""
        patterns = f"{shapes.file} {shapes.nominal} {shapes.varied}"
        used = (entry for entry in self._keywords.items() if entry[0] in patterns)
        key = ("shape source", patterns, channel, process, self._folder, *self._moved.items(), None, *used)
        return self._sources.once(key, lambda: self._source(shapes, channel, process))

    def _source(self, shapes: Shapes, channel: str, process: str) -> Source:
        filled = partial(self._filled, keywords=self._keywords | {"CHANNEL": channel, "PROCESS": process})
        path = self._path(shapes.file, filled)
        name, varied = filled(shapes.nominal).replace(_SYSTEMATIC, ""), shapes.varied and filled(shapes.varied)
        return Source(self._sources, channel, path, name, varied, shapes.is_in_workspace)

    def stored(self, stored: Stored) -> Source:
        """Return an object of a workspace.

        Combine seeks its file from the working folder alone, and a shape's from the card's too. So a card may give one
        file two paths, of which the shorter still holds after the card has moved.
        """
        filled = partial(self._filled, keywords=self._keywords | {"CHANNEL": "", "PROCESS": ""})
        try:
            path = self._path(stored.file, filled)
        except InputError:
            if stored.namesake is None:
                raise
            path = self._path(stored.namesake, filled)
        return Source(self._sources, "", path, f"{stored.workspace}:{stored.name}", None, is_in_workspace=True)

    def _filled(self, pattern: str, keywords: Mapping[str, str]) -> str:
        if "$MASS" in pattern and "MASS" not in keywords:
            raise InputError("$MASS has no value. Add `points: {mass: [125]}`, with your masses, to the config.")
        return self._keyword.sub(lambda match: keywords[match[1] or match[2]], pattern)

    def _path(self, written: str, filled: Callable[[str], str]) -> str:
        file, folders = self._places(written)
        file = filled(file)
        suffix = plain_suffix(Path(file.partition(":")[0] or "none"))
        if suffix in _OTHER_FRAMES:
            raise InputError(f"{file} cannot be read. Save the data frame as CSV or parquet.")
        return self._sources.once(("shape file", file, folders), lambda: str(self._find(file, folders)))

    def _places(self, file: str) -> tuple[str, tuple[Path, ...]]:
        """Return a file's name, and the folders from which it may start. Combine is often run above its cards."""
        for prefix in prefixes(file) if self._moved else ():
            if prefix in self._moved:
                return str(self._moved[prefix] / PurePosixPath(file).relative_to(prefix)), (self._sources.folder,)
        return file, (self._folder, self._sources.folder)

    def _find(self, file: str, folders: tuple[Path, ...]) -> Path:
        sources = self._sources
        tried = {sources.path(file, folder): sources.path(file.replace(_SYSTEMATIC, ""), folder) for folder in folders}
        for path, nominal in tried.items():
            # `glob` remembers its answer, so that a file that appears in an earlier place is noticed.
            if sources.glob(glob.escape(sources.label(nominal))):
                return path
        places = " or ".join(map(str, tried.values())) if "://" not in file else f"{file}, as URLs are not opened"
        keyword = re.search(r"\$\{?(\w+)", file.replace(_SYSTEMATIC, ""))
        advice = f"Give {keyword[1]} a value in `keywords`" if keyword else "Say where it is now with `shape_paths`"
        raise InputError(f"there is no file {places}. {advice}.")
