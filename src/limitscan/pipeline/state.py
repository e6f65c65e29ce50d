"""A config beside its output folder: what is wanted, and what is stored."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import msgspec

from limitscan.model.spec import Model
from limitscan.pipeline import reading
from limitscan.pipeline.catalogue import Catalogue, Wanted, code_digest, recall
from limitscan.pipeline.folder import Folder, read_json, write_atomically
from limitscan.pipeline.store import Store


def default_folder(name: str) -> Path:
    """Return results/<name>, whatever the name holds."""
    return Path("results") / re.sub(r"^\.+|[/\\\x00-\x1f]", "_", name)


class State:
    def __init__(
        self, config: Path, out: Path | None, *, lock: bool, before_parsing: Callable[[], None] | None = None
    ) -> None:
        """With `lock`, a folder that is in use is refused before anything large is parsed."""
        self._before_parsing = before_parsing
        self._reader = reading.ConfigReader(config)
        self.folder = Folder(out or default_folder(self._reader.name()))
        if lock and self.folder.private.is_dir():
            self.folder.lock()
        self.store = Store(self.folder.store)
        self.models: dict[str, Model] = {}  # by digest, once the inputs have been parsed
        self.previous = recall(self._catalogue_file)
        if (
            self.previous
            and self.previous.code == code_digest()
            and not self.changed_files()
            and not self._reader.is_volatile()
        ):
            self._adopt(self.previous)
        else:
            self.read_models()

    @cached_property
    def results(self) -> dict[str, bytes]:
        return self.store.results.read()

    def changed_files(self) -> list[str]:
        """Return the inputs that differ from what the last run read."""
        return self._reader.changed_since(self.previous) if self.previous else []

    def read_models(self) -> None:
        if not self.models:
            if self._before_parsing:
                self._before_parsing()
            catalogue, self.models = self._reader.read()
            self._adopt(catalogue)

    def missing(self) -> list[Wanted]:
        return [wanted for wanted in self.wanted if wanted.key not in self.results]

    def remember(self) -> None:
        if self.catalogue is not self.previous:
            write_atomically(self._catalogue_file, msgspec.msgpack.encode(self.catalogue))

    def last_failures(self) -> dict[str, str]:
        return read_json(self._failures_file, dict[str, str]) or {}

    def remember_failures(self, reasons: dict[str, str]) -> None:
        write_atomically(self._failures_file, msgspec.json.encode(reasons))

    def _adopt(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.wanted = catalogue.results()

    @property
    def _catalogue_file(self) -> Path:
        return self.folder.private / "catalogue.msgpack"

    @property
    def _failures_file(self) -> Path:
        return self.folder.private / "failures.json"
