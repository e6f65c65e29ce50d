"""The store: results and chunks of toys, each under a digest of all that it depends on."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from msgspec import Struct, msgpack

from limitscan.model import codec
from limitscan.model.spec import Array
from limitscan.pipeline.store.records import Place, Records
from limitscan.results import Columns


class StoredResult(Struct):
    tables: dict[str, Columns]
    series: list[str] = []  # the series of toys behind it


decode_result = msgpack.Decoder(StoredResult).decode


class Store:
    """A toy record's key is its series and the model that it was made for, so that `clean` can tell what is in use."""

    def __init__(self, folder: Path, writer: str = "merged") -> None:
        self.results = Records(folder / "results", writer)
        self.toys = Records(folder / "toys", writer)

    @cached_property
    def _toy_places(self) -> dict[str, list[Place]]:
        places = defaultdict(list)
        for place in self.toys.places():
            places[place.key.rpartition(" ")[0]].append(place)
        return places

    def chunks(self, series: str) -> dict[int, Array]:
        """Return the chunks of a series by index, as they were stored when toys were first asked for."""
        found: dict[int, Array] = {}
        for place in self._toy_places.get(series, ()):
            if content := place.read():
                found |= codec.decode(content, dict[int, Array])
        return found

    def add_chunks(self, model: str, chunks: dict[str, dict[int, Array]]) -> None:
        self.toys.append((f"{series} {model}", codec.encode(made)) for series, made in chunks.items())

    def keep(self, keys: Collection[str], models: Collection[str] = ()) -> None:
        """Drop all but these results, the toys behind them, and the toys that were made for these models."""
        series = self._series_behind(keys)
        self.results.keep(keys.__contains__)
        self.toys.keep(lambda key: key.rpartition(" ")[0] in series or key.rpartition(" ")[2] in models)

    def drop(self, keys: Collection[str]) -> None:
        """Forget these results, and the toys behind them."""
        series = self._series_behind(keys)
        self.results.keep(lambda key: key not in keys)
        self.toys.keep(lambda key: key.rpartition(" ")[0] not in series)

    def _series_behind(self, keys: Collection[str]) -> set[str]:
        return {name for key, held in self.results.read().items() if key in keys for name in decode_result(held).series}

    def size(self) -> int:
        return sum(path.stat().st_size for path in (*self.results.files(), *self.toys.files()))
