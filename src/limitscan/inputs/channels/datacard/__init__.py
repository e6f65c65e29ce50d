"""Combine datacards: counting cards, and template cards with ROOT histograms or tables."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from limitscan.config.base import Name
from limitscan.config.caps import MAX_CARD_BYTES
from limitscan.config.channels import ImportSettings
from limitscan.config.points import Listing
from limitscan.errors import located
from limitscan.inputs.channels.datacard.card import Card
from limitscan.inputs.channels.datacard.combination import Builder, CardShare, combine
from limitscan.inputs.channels.datacard.parse import parse
from limitscan.inputs.channels.reader import ChannelReader, Context
from limitscan.inputs.points.grid import Point
from limitscan.inputs.points.patterns import FilePattern
from limitscan.model.spec import Model


class DatacardSettings(ImportSettings):
    datacard: Name


class Reader(ChannelReader[DatacardSettings]):
    Settings = DatacardSettings

    def __init__(self, name: str, given: dict[str, Any], context: Context) -> None:
        super().__init__(name, given, context)
        self.cards = FilePattern(self.settings.datacard, context)
        self.card = lru_cache(2)(self._read_card)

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
            path = self.cards.path(point)
        readers = [reader for reader in combination if isinstance(reader, Reader) and reader.has(point)]
        share = self._shares(readers, point)[readers.index(self)]
        with located(self.where):
            builder = Builder(share, path.parent, point, sources, sources.memo.setdefault("datacard samples", {}))
            return builder.model(self.is_blind, self.keeps_signal)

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
            return parse(sources.text(path, MAX_CARD_BYTES), sources.label(path))
