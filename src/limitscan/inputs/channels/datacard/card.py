"""What a datacard says, before any histogram is read."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from math import inf, isfinite
from pathlib import Path
from typing import NamedTuple, TypeAlias

from limitscan.config.document import NUMBER
from limitscan.errors import InputError
from limitscan.inputs.channels.datacard.names import Names
from limitscan.inputs.files.sources import plain_suffix
from limitscan.inputs.files.tables.reading import PARQUET
from limitscan.model.spec import Formula, Parameter

# One entry of a systematic's line: a number, or the pair `down/up`.
Effect: TypeAlias = float | tuple[float, float]

TABLES = (".csv", *PARQUET)
_LARGEST = 1e100
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


def is_number(word: str) -> bool:
    return NUMBER.fullmatch(word) is not None and isfinite(float(word))


class Line(NamedTuple):
    """A line's place, for messages."""

    file: str
    position: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.position}"

    def error(self, message: str) -> InputError:
        return InputError(f"{self}: {message}")

    def number(self, word: str, what: str) -> float:
        if not is_number(word):
            hint = " Write a decimal point, and spaces between columns." if "," in word else ""
            raise self.error(f"{what} is {word[:40]!r}, which is not a number.{hint}")
        if abs(float(word)) > _LARGEST:
            raise self.error(f"{what} is {word}, but the limit is {_LARGEST:g}.")
        return float(word)

    def bounds(self, words: list[str], start: float) -> tuple[float, float]:
        """Return the ends of an optional range `[low,high]`, which must hold `start`. A comment may follow."""
        if not words:
            return -inf, inf
        ends = re.match(r"\[([^,]*),([^,\]]*)\]", "".join(words))
        if not ends:
            raise self.error(f"{' '.join(words)!r} is not a range. Write it as [0,5].")
        low, high = (
            float(end) if _INFINITY.fullmatch(end) else self.number(end, "an end of the range") for end in ends.groups()
        )
        if not low <= start <= high:
            raise self.error(f"the value {start:g} is outside its range [{low:g},{high:g}].")
        return low, high


class Column(NamedTuple):
    """One process in one bin. A bin is what the rest of limitscan calls a channel."""

    bin: str
    process: str
    is_signal: bool
    rate: float


class Shapes(NamedTuple):
    """A `shapes` line: patterns for the file, the nominal histogram and its variations."""

    line: Line
    file: str
    nominal: str
    varied: str | None

    @property
    def is_in_workspace(self) -> bool:
        return ":" in self.nominal and plain_suffix(Path(self.file.partition(":")[0] or "none")) not in TABLES


@dataclass
class Systematic:
    """A line with an effect for each column. `template` is its name in the shape file, which survives a rename."""

    line: Line
    name: str
    kind: str
    effects: dict[int, Effect]
    template: str
    arguments: tuple[float, ...] = ()


class Stored(NamedTuple):
    """A variable or function in a workspace. `namesake` is a file of the same name in the card's `shapes` lines."""

    file: str
    workspace: str
    name: str
    namesake: str | None


@dataclass
class Declaration:
    """A `param`, `rateParam`, `extArg`, `flatParam` or `discrete` line. A `rateParam` multiplies its `columns`."""

    line: Line
    name: str
    kind: str
    value: Parameter | Formula | Stored | None
    columns: tuple[int, ...] = ()


class McStats(NamedTuple):
    """The arguments of `autoMCStats`."""

    threshold: float
    include_signal: bool
    hist_mode: int


@dataclass
class Card:
    """A datacard. The observations stay text, so that those of blinded bins are never interpreted."""

    file: str
    bins: list[str]
    columns: list[Column]
    rate_line: Line
    observations: tuple[Line, list[str]] | None
    shapes: dict[tuple[str, str], Shapes | None]  # by bin and process; None is `FAKE`
    systematics: list[Systematic] = field(default_factory=list)
    declarations: list[Declaration] = field(default_factory=list)
    mc_stats: dict[str, McStats] = field(default_factory=dict)
    groups: dict[str, dict[str, Line]] = field(default_factory=dict)
    edits: list[tuple[Line, list[str]]] = field(default_factory=list)
    frozen: set[str] = field(default_factory=set)
    names_before_renaming: frozenset[str] = frozenset()
    renamed: dict[str, str] = field(default_factory=dict)  # for the variables of its workspaces

    @property
    def stored(self) -> list[Stored]:
        return [entry.value for entry in self.declarations if isinstance(entry.value, Stored)]

    @property
    def has_workspaces(self) -> bool:
        return bool(self.stored) or any(shapes and shapes.is_in_workspace for shapes in self.shapes.values())

    @cached_property
    def positions(self) -> dict[str, int]:
        return {bin_: position for position, bin_ in enumerate(self.bins)}

    @cached_property
    def bin_names(self) -> Names:
        return Names(column.bin for column in self.columns)

    @cached_property
    def process_names(self) -> Names:
        return Names(column.process for column in self.columns)

    def columns_in(self, bins: set[str], processes: set[str]) -> list[int]:
        """Return the positions of the columns of these processes in these bins."""
        # Going through the fewer columns keeps a line for each bin, or for each process, from costing the whole card.
        by_bin = len(bins) / len(self.bin_names.columns) <= len(processes) / len(self.process_names.columns)
        names, chosen = (self.bin_names, bins) if by_bin else (self.process_names, processes)
        tried = (index for name in chosen for index in names.columns[name])
        return sorted(i for i in tried if self.columns[i].bin in bins and self.columns[i].process in processes)
