"""An entry `{datacard: ...}` of `channels`."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import field_validator

from limitscan.config.base import Label, Name
from limitscan.config.caps import MAX_CARD_BYTES
from limitscan.config.channels import ImportSettings
from limitscan.config.points import Listing
from limitscan.errors import InputError, located
from limitscan.inputs.channels.datacard.card import Card, is_number
from limitscan.inputs.channels.datacard.combination import Builder, CardShare, combine
from limitscan.inputs.channels.datacard.parse import parse
from limitscan.inputs.channels.datacard.shapes import Finder, keywords_at, prefixes
from limitscan.inputs.channels.reader import ChannelReader, Context, Selection
from limitscan.inputs.points.grid import PLACEHOLDER, Point
from limitscan.inputs.points.patterns import FilePattern
from limitscan.model.spec import Model
from limitscan.words import suggestion


class DatacardSettings(ImportSettings):
    """A Combine datacard."""

    datacard: Name
    """The card. With `{mass}` in its path there is one for each point."""
    keywords: dict[str, Label] = {}
    """Values for `$MASS` or any other `$WORD` in the `shapes` lines, as with Combine's `--keyword-value`."""
    shape_paths: dict[str, Name] = {}
    """For shape files that have moved: the start of their path in the card, and where that is now."""
    integrate_bins: bool = False
    """Whether binned data are compared with a pdf's integral over each bin, and not with its value at the centre."""

    @field_validator("keywords")
    @classmethod
    def _plain_words(cls, given: dict[str, str]) -> dict[str, str]:
        for word in given:
            if not re.fullmatch(r"\w+", word):
                raise ValueError(f"write {word} with letters, digits and _ only, and without its $")
            if word in ("CHANNEL", "PROCESS", "SYSTEMATIC"):
                raise ValueError(f"the card itself gives ${word} its values. Remove it here")
        return given


class Reader(ChannelReader[DatacardSettings]):
    Settings = DatacardSettings

    def __init__(self, name: str, given: dict[str, Any], context: Context) -> None:
        super().__init__(name, given, context)
        self.cards = FilePattern(self.settings.datacard, context)
        self.card = lru_cache(2)(self._read_card)
        self._moved = {str(PurePosixPath(old)): new for old, new in self.settings.shape_paths.items()}
        self._prefixes = Selection(f"{self.where}.shape_paths", self._moved, wildcards=False)
        self.selections.append(self._prefixes)

    def prepare(self) -> None:
        axes = self.context.grid.axes
        for word, template in self.settings.keywords.items():
            for axis, _ in PLACEHOLDER.findall(template):
                if axis not in axes:
                    raise InputError(f"{self.where}.keywords.{word}: {axis} is not an axis. {suggestion(axis, axes)}")

    def offered(self) -> Listing | None:
        return self.cards.offered()

    def has(self, point: Point) -> bool:
        return self.cards.has(point)

    def model(self, point: Point) -> Model:
        return self.part(point, [self])

    def part(self, point: Point, combination: Sequence[ChannelReader[Any]]) -> Model:
        """Return this card's channels. Their parameters may be declared or edited by the combination's other cards."""
        sources = self.context.sources
        with located(self.where):
            self.cards.path(point)
        # Each card of a combination asks in turn, and only the first needs to look at the others.
        asked = dict(point), list(combination)
        if sources.memo.get("datacards asked for") != asked:
            readers = [reader for reader in combination if isinstance(reader, Reader) and reader.has(point)]
            shares = dict(zip(readers, self._shares(readers, point), strict=True))
            finders = {share.card.file: reader._finder(point) for reader, share in shares.items()}
            sources.memo |= {"datacards asked for": asked, "datacard shares": (shares, finders)}
        shares, finders = sources.memo["datacard shares"]
        share = shares[self]
        with located(self.where):
            keywords = keywords_at(point, self.settings.keywords, self.context.grid)
            finders = finders | {share.card.file: self._finder(point)}  # one card may serve twice
            mass, settable = _mass(point, keywords), self.context.parameters_at(point)
            builder = Builder(share, finders, mass, settable, self.settings.integrate_bins, sources, self.hidden)
            model = builder.model(self.kept_channels(share.card.bins), self.is_blind, self.keeps_signal)
        for name in builder.scope.seen if builder.scope and self.renames.unmatched else ():
            self.renames.selects(name)
        return model

    def _finder(self, point: Point) -> Finder:
        with located(self.where):
            keywords = keywords_at(point, self.settings.keywords, self.context.grid)
            return Finder(self.cards.path(point), keywords, self._moved, self.context.sources)

    def _shares(self, readers: Sequence["Reader"], point: Point) -> list[CardShare]:
        """Return the combined cards, which are kept for as long as the points stay with the same files."""
        memo, key = self.context.sources.memo, ("datacards", *(reader.name for reader in readers))
        paths = [reader.cards.path(point) for reader in readers]
        if key not in memo or memo[key][0] != paths:
            cards = [reader.card(path) for reader, path in zip(readers, paths, strict=True)]
            shares = combine(cards, [reader.settings.rename for reader in readers])
            for reader, share in zip(readers, shares, strict=True):
                for name in share.card.names_before_renaming:
                    reader.renames.selects(name)
            memo[key] = paths, shares
        return memo[key][1]

    def _read_card(self, path: Path) -> Card:
        sources = self.context.sources
        with located(self.where):
            card = parse(sources.text(path, MAX_CARD_BYTES), sources.label(path))
        for file in {place.file for place in (*card.shapes.values(), *card.stored) if place and self._moved}:
            for prefix in prefixes(file):
                self._prefixes.selects(prefix)
        return card


def _mass(point: Point, keywords: dict[str, str]) -> float | None:
    """Return MH: the axis `mass` or, without one, what `$MASS` stands for."""
    for axis, value in point.items():
        if axis.lower() == "mass" and not isinstance(value, str):
            return value
    return float(keywords["MASS"]) if is_number(keywords.get("MASS", "")) else None
