"""What a kind of channel provides, and what it is given.

To add a kind, write a module with a subclass of `ChannelReader` named `Reader`, and add a line to `KINDS`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib import import_module
from typing import Any, Generic, TypeVar

from limitscan.config.base import validate
from limitscan.config.channels import ChannelSettings, ImportSettings
from limitscan.config.points import Listing
from limitscan.config.scan import BlindRange
from limitscan.errors import InputError, located
from limitscan.inputs.files.sources import Sources
from limitscan.inputs.files.tables.reading import Tables
from limitscan.inputs.files.tables.table import fold
from limitscan.inputs.points.grid import Grid, Point
from limitscan.model.formula import Expression
from limitscan.model.spec import Channel, Model
from limitscan.model.transforms.blind import cells_in, with_hidden
from limitscan.model.transforms.freeze import parameter_names
from limitscan.model.transforms.rename import rename
from limitscan.words import suggestion

# The key that marks an entry of `channels` as being of a kind, and that kind's module. Without one it is typed.
KINDS = {
    "for_each": "limitscan.inputs.channels.for_each",
    "log_likelihood": "limitscan.inputs.channels.tabulated",
    "histfactory": "limitscan.inputs.channels.histfactory.reader",
    "datacard": "limitscan.inputs.channels.datacard.reader",
    "workspace": "limitscan.inputs.channels.workspace",
    "hs3": "limitscan.inputs.channels.hs3",
    **dict.fromkeys(
        ("edges", "range", "window", "rebin", "unbinned", "gaps"), "limitscan.inputs.channels.spectrum.reader"
    ),
    **dict.fromkeys(
        ("sigma", "covariance", "correlation", "fractional_covariance"), "limitscan.inputs.channels.gaussian"
    ),
}
TYPED = "limitscan.inputs.channels.counts.reader"

S = TypeVar("S", bound=ChannelSettings)


class Selection:
    """Names or wildcards from the config. It notes which ones have matched, since the others are mistakes."""

    def __init__(self, where: str, patterns: Iterable[str], *, wildcards: bool = True) -> None:
        self.where, self.patterns, self.wildcards = where, tuple(patterns), wildcards
        self.unmatched = list(self.patterns)
        self._answers: dict[str, bool] = {}

    @property
    def is_settled(self) -> bool:
        return not self.unmatched

    def selects(self, name: str) -> bool:
        if name not in self._answers:
            matching = [p for p in self.patterns if p == name or (self.wildcards and fnmatchcase(name, p))]
            self.unmatched = [pattern for pattern in self.unmatched if pattern not in matching]
            self._answers[name] = bool(matching)
        return self._answers[name]

    def check_all_matched(self) -> None:
        for pattern in self.unmatched:
            raise InputError(f"{self.where}: {pattern} matches nothing. {suggestion(pattern, self._answers)}")


class HiddenRange(Selection):
    """A range in `blind`. One that hides no bin is a mistake too, as of units."""

    def __init__(self, given: BlindRange) -> None:
        super().__init__("blind", [given.channel])
        self.range, self.hides = given.range, False

    @property
    def is_settled(self) -> bool:
        return self.hides

    def check_all_matched(self) -> None:
        super().check_all_matched()
        if not self.hides:
            low, high = self.range
            raise InputError(f"blind: {self.patterns[0]} has no bin from {low:g} to {high:g}. Check the range's unit.")


@dataclass
class Context:
    """What the readers of one scan share. `grid` and `coordinates` are set once the readers have offered points."""

    sources: Sources
    tables: Tables
    blind: Selection
    hidden: Sequence[HiddenRange] = ()
    uncertainties: dict[str, str] = field(default_factory=dict)  # how each typed name was first spelt
    # The parameters that the config changes, each with the value that it gives them at a point, if any.
    parameters_at: Callable[[Point], dict[str, float | None]] = field(init=False)
    grid: Grid = field(init=False)
    coordinates: dict[str, Expression] = field(init=False)  # each numeric axis and derived name, in terms of the axes

    def check_spelling(self, uncertainty: str, where: str) -> None:
        """Refuse `Lumi` beside `lumi`: they would be independent, where one parameter is meant."""
        first = self.uncertainties.setdefault(fold(uncertainty), uncertainty)
        if first != uncertainty and len(first) > 1:
            raise InputError(f"{where}: {uncertainty!r} looks like {first!r}. Spell them alike or further apart.")

    def on(self, grid: Grid) -> "Context":
        """Return the context for values that are given on another grid than the scan's."""
        context = copy(self)
        context.grid = grid
        return context


class ChannelReader(ABC, Generic[S]):
    """One entry of `channels`."""

    Settings: type[S]

    def __init__(self, name: str, given: dict[str, Any], context: Context) -> None:
        self.name, self.context = name, context
        self.entry = name  # of `channels`, which `for_each` makes into several readers
        self.where = f"channels.{name}"
        self.settings = validate(self.Settings, given, self.where)
        self.signals = Selection(f"{self.where}.only_signals", self.settings.only_signals or ())
        self._new_names = self.settings.rename if isinstance(self.settings, ImportSettings) else {}
        self.renames = Selection(f"{self.where}.rename", self._new_names, wildcards=False)
        only_channels = self.settings.only_channels if isinstance(self.settings, ImportSettings) else None
        self._channels = Selection(f"{self.where}.only_channels", only_channels or ())
        self.selections = [self.renames, self.signals, self._channels]  # each must match something
        self.notes: list[str] = []  # on input that is valid but may be a slip. `check` and the summary show them

    @property
    def is_import(self) -> bool:
        return isinstance(self.settings, ImportSettings)

    @property
    def lacks_backgrounds(self) -> bool:
        """Whether the entry says nothing of its backgrounds, which only the optimum interval can do without."""
        return False

    def offered(self) -> Listing | None:
        """Return the points that this entry's files define, if they define any."""
        return None

    def prepare(self) -> None:
        """Do what needs `context.grid`. Called once, before `has` and `model`."""

    def has(self, point: Point) -> bool:
        return True

    @abstractmethod
    def model(self, point: Point) -> Model:
        """Return this entry's likelihood, or raise `InputError`, as for a point that it lacks."""

    def part(self, point: Point, combination: Sequence["ChannelReader[Any]"]) -> Model:
        """Return `model` with its `rename` applied. A kind whose entries refer to each other looks at `combination`."""
        model = self.model(point)
        if not self._new_names:
            return model
        for known in (*parameter_names(model), *model.formulas):
            self.renames.selects(known)
        with located(self.where):
            return rename(model, self._new_names)

    def completed(self, model: Model) -> Model:
        """Return a part with whatever has to follow its `scale` and its `factors`."""
        return model

    def is_blind(self, channel: str | None = None) -> bool:
        """Return whether the data of this entry, or of a channel inside it, must be left unread."""
        return self._is_in(self.context.blind, channel) or self.settings.scale is not None

    def hidden(self, channel: str | None = None) -> list[HiddenRange]:
        """Return the ranges that `blind` withholds of this entry, or of a channel inside it."""
        return [hidden for hidden in self.context.hidden if self._is_in(hidden, channel)]

    def with_hidden(self, channel: Channel) -> Channel:
        """Return the channel without the data in those ranges. A reader that looks at its data calls this first."""
        with located("blind"):
            for hidden in (own := self.hidden(channel.name)):
                hidden.hides |= bool(cells_in(channel, hidden.range).any())
        return with_hidden(channel, tuple(hidden.range for hidden in own)) if own else channel

    def _is_in(self, selection: Selection, channel: str | None) -> bool:
        names = [self.name] if channel is None else [self.name, channel, f"{self.name}/{channel}"]
        return sum(map(selection.selects, {self.entry, *names})) > 0  # each is asked, to note every match

    def keeps_signal(self, process: str) -> bool:
        return self.settings.only_signals is None or self.signals.selects(process)

    def kept_channels(self, names: Sequence[str]) -> set[str]:
        """Return those of an import's channels that `only_channels` keeps."""
        for name in names:
            self.is_blind(name)  # `blind` may name one that is left out
        kept = {name for name in names if not self._channels.patterns or self._channels.selects(name)}
        if names and not kept:
            raise InputError(f"only_channels keeps no channel. {suggestion(self._channels.patterns[0], names)}")
        return kept


def reader_class(module: str) -> type[ChannelReader[Any]]:
    return import_module(module).Reader


def open_channel(name: str, given: dict[str, Any], context: Context) -> ChannelReader[Any]:
    """Return the reader of an entry of `channels`."""
    module = next((module for key, module in KINDS.items() if key in given), TYPED)
    known = reader_class(module).Settings.model_fields
    for key in given if module == TYPED else ():
        if key not in known:
            raise InputError(f"channels.{name}: unknown key {key}. {suggestion(key, [*known, *KINDS])}")
    given = {key: value for key, value in given.items() if key != "scale" or value not in (None, 1)}
    if context.blind.selects(name) or "scale" in given:
        given.pop("observed", None)
    return reader_class(module)(name, given, context)
