"""Where a process's histograms are: from a card's `shapes` lines to a file and the names in it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from limitscan.errors import InputError
from limitscan.inputs.channels.datacard.card import Card, Shapes
from limitscan.inputs.channels.datacard.shape_tables import ShapeTable
from limitscan.inputs.files.root import RootFile, open_root
from limitscan.inputs.files.sources import Sources, plain_suffix
from limitscan.inputs.files.tables.reading import PARQUET
from limitscan.inputs.files.th1 import Histogram
from limitscan.inputs.points.grid import Coordinate, Point
from limitscan.model.spec import Array

_TABLES = (".csv", *PARQUET)
_OTHER_FRAMES = (".json", ".html", ".pkl", ".xlsx", ".h5")
_SYSTEMATIC = "$SYSTEMATIC"


class Source(NamedTuple):
    """One process's histograms. `$SYSTEMATIC` is still open in `path` and `variations`."""

    sources: Sources
    channel: str
    path: str
    name: str
    variations: str | None

    def __str__(self) -> str:
        return f"{self.name} in {self.sources.label(Path(self.path))}"

    def nominal(self) -> Histogram:
        return self._read("", self.name)

    def has(self, template: str) -> bool:
        """Return whether a systematic has histograms. With only one of the two it has, and reading them fails."""
        if self.variations is None:
            return False
        return any(self._name(template + end) in self._file(template + end) for end in ("Up", "Down"))

    def varied(self, variation: str, n_bins: int) -> Array:
        name = self._name(variation)
        values = self._read(variation, name).values
        if len(values) != n_bins:
            raise InputError(f"{name} has {len(values)} bins, but {self} has {n_bins}.")
        if not values.sum() > 0:
            raise InputError(f"{name} sums to {values.sum():g}. Fill it, or write - for this process's entry.")
        return values

    def _read(self, variation: str, name: str) -> Histogram:
        file = self._file(variation)
        return file.histogram(name, self.channel) if isinstance(file, ShapeTable) else file.histogram(name)

    def _name(self, variation: str) -> str:
        if self.variations is None or _SYSTEMATIC not in self.variations + self.path:
            raise InputError(f"end this line with a pattern that finds {variation}, such as $PROCESS_$SYSTEMATIC.")
        return self.variations.replace(_SYSTEMATIC, variation)

    def _file(self, variation: str) -> RootFile | ShapeTable:
        key = ("shapes", self.path.replace(_SYSTEMATIC, variation))
        if key not in self.sources.memo:
            path = Path(key[1])
            is_table = plain_suffix(path) in _TABLES
            self.sources.memo[key] = ShapeTable(path, self.sources) if is_table else open_root(path, self.sources)
        return self.sources.memo[key]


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


def mass_at(point: Point) -> Coordinate | None:
    return next((value for axis, value in point.items() if axis.lower() == "mass"), None)


def keywords_at(point: Point) -> dict[str, str]:
    """Return what `$MASS`, and `$` with any axis' name, stand for. As in Combine, 125.0 is written 125."""
    values = {**point, "MASS": mass_at(point)}
    return {key: v if isinstance(v, str) else f"{v:.15g}" for key, v in values.items() if v is not None}


def source_of(shapes: Shapes, folder: Path, keywords: Mapping[str, str], sources: Sources) -> Source:
    """Return the histograms that a line stands for, given the values of `$CHANNEL`, `$PROCESS` and the like."""
    known = re.compile(rf"\$({'|'.join(map(re.escape, sorted(keywords, key=len, reverse=True)))})")

    def filled(pattern: str) -> str:
        if "$MASS" in pattern and "MASS" not in keywords:
            raise shapes.line.error("$MASS has no value. Add `points: {mass: [125]}`, with your masses, to the config.")
        return known.sub(lambda match: keywords[match[1]], pattern)

    file = filled(shapes.file)
    suffix = plain_suffix(Path(file.partition(":")[0] or "none"))
    if suffix in _OTHER_FRAMES:
        raise shapes.line.error(f"{file} cannot be read. Save the data frame as CSV or parquet.")
    if ":" in shapes.nominal and suffix not in _TABLES:
        raise shapes.line.needs_roofit(f"the shape {shapes.nominal}")
    name = filled(shapes.nominal).replace(_SYSTEMATIC, "")
    return Source(
        sources, keywords["CHANNEL"], str(sources.path(file, folder)), name, shapes.varied and filled(shapes.varied)
    )
