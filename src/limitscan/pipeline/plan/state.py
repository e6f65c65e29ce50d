"""A config beside its output folder: what is wanted, and what is stored."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from limitscan.errors import InputError
from limitscan.model.spec import Model
from limitscan.pipeline.plan.manifest import Manifest, Wanted, recall
from limitscan.pipeline.plan.reading import ConfigReader
from limitscan.pipeline.store.folder import Folder, default_folder, write_atomically
from limitscan.pipeline.store.publish import Publisher
from limitscan.pipeline.store.store import Store


class State:
    """Call `load` or `load_refined` before asking for `manifest` or `wanted`. Only `claim` and `remember` write."""

    manifest: Manifest
    wanted: list[Wanted]

    def __init__(self, config: Path, out: Path | None, *, lock: bool = False) -> None:
        """With `lock`, a folder that is in use is refused before anything large is parsed."""
        self.reader = ConfigReader(config)
        self.folder = Folder(out or default_folder(self.reader.name()))
        if lock and self.folder.private.is_dir():
            self.folder.lock()
        self.store = Store(self.folder.store)
        self.models: dict[str, Model] = {}  # by digest, once the inputs have been parsed
        # The catalogue is of limitscan 0.1.0. Its `code` is another, so it only tells why a result is missing.
        self.previous = recall(self.folder.manifest) or recall(self.folder.private / "catalogue.msgpack", checked=False)
        self._owner = self._find_owner()
        if self._owner != self.reader.path and (not self.previous or self.changed_files):
            raise InputError(
                f"{self.folder.root} holds the results of another scan, {self._owner}. Give {config} a `name` or an "
                f"--out of its own. To let it replace those results, first remove {self.folder.owner}."
            )

    @cached_property
    def results(self) -> dict[str, bytes]:
        return self.store.results.read()

    @cached_property
    def changed_files(self) -> list[str]:
        """The inputs that differ from what the last run read."""
        return self.reader.changed_since(self.previous) if self.previous else []

    def load(self, added: Sequence[Mapping[str, str]] = (), *, with_models: bool = False) -> None:
        """Find what the config asks for with these `added` points. The inputs are parsed only if that is needed."""
        known = None if with_models else self.previous
        if known and known.added == list(added) and self.reader.reads_as(known) and not self.changed_files:
            self.manifest = known
        else:
            self.manifest, self.models = self.reader.read(added)
        self.wanted = self.manifest.results()

    def load_refined(self) -> "State":
        """Load the scan with the points that `refine` added last time, if they still fit it."""
        with suppress(InputError):
            if self.previous and self.previous.added and self.reader.document.get("refine") is not None:
                self.load(self.previous.added)
                return self
        self.load()
        return self

    def missing(self) -> list[Wanted]:
        return [wanted for wanted in self.wanted if wanted.key not in self.results]

    def is_up_to_date(self) -> bool:
        if not self.previous or self.changed_files:
            return False
        self.load_refined()
        return not self.missing() and Publisher(self.folder).is_current(self.manifest.stamp(self.wanted, {}))

    def claim(self) -> None:
        """Lock the folder, and note whose it is: by the way from here too, since both may be moved together."""
        self.folder.lock()
        paths = os.path.relpath(self._owner.resolve(), self.folder.root.resolve()), str(self._owner)
        write_atomically(self.folder.owner, b"\0".join(map(os.fsencode, paths)))

    def remember(self) -> None:
        if self.manifest is not self.previous:
            write_atomically(self.folder.manifest, self.manifest.encode())

    def _find_owner(self) -> Path:
        """Return the config that the folder belongs to. One that is gone is taken to have been moved or renamed."""
        noted = self.folder.owner.read_bytes().split(b"\0") if self.folder.owner.is_file() else []
        owners = [path.resolve() for name in noted if (path := self.folder.root / os.fsdecode(name)).is_file()]
        return owners[0] if owners and self.reader.path.resolve() not in owners else self.reader.path
