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

    def keep_toys(self, *, series: Collection[str], models: Collection[str]) -> None:
        """Drop the toys that are neither of these series nor made for these models."""

        def wanted(key: str) -> bool:
            its_series, _, its_model = key.rpartition(" ")
            return its_series in series or its_model in models

        self.toys.keep(wanted)

    def drop(self, keys: Collection[str]) -> None:
        """Forget these results, and the toys behind them."""
        stored = self.results.read()
        series = {name for key in keys if key in stored for name in decode_result(stored[key]).series}
        self.results.keep(lambda key: key not in keys)
        self.toys.keep(lambda key: key.rpartition(" ")[0] not in series)

    def compact(self) -> None:
        self.results.compact()
        self.toys.compact()

    def size(self) -> int:
        return self.results.size() + self.toys.size()
