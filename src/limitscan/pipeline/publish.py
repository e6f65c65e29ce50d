"""Move a run's finished files into the output folder, and remove those that only an earlier run wrote."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from limitscan.pipeline.folder import Folder, digest_of_file, read_json, write_atomically

RUN_FILE = "run.json"


class Written(msgspec.Struct):
    """The files that we wrote, with their digests."""

    files: dict[str, str] = {}
    stamp: str = ""  # a digest of what they were made from; empty while they are being replaced
    replacing: dict[str, str] = {}  # the files that they are replacing


class Publisher:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._note = folder.private / "written.json"
        # run.json lists the files too, for a folder that has lost its private part.
        self.written = read_json(self._note, Written) or read_json(folder.root / RUN_FILE, Written) or Written()

    def is_current(self, stamp: str) -> bool:
        return self.written.stamp == stamp and all(
            digest_of_file(self._folder.root / name) == digest for name, digest in self.written.files.items()
        )

    def publish(self, names: Iterable[Path], stamp: str) -> list[Path]:
        """Publish these files from the staging folder. Return where other people's files of the same names went."""
        root, staging = self._folder.root, self._folder.staging
        files = {name.as_posix(): digest_of_file(staging / name) or "" for name in sorted(names)}
        ours = self._still_ours()
        foreign = [root / name for name in files if name not in ours and (root / name).exists()]
        if not self.written.files and (root / RUN_FILE).exists():
            foreign.append(root / RUN_FILE)
        set_aside = [_set_aside(path) for path in foreign]

        self._record(Written(files, replacing=ours))
        for name in ours.keys() - files.keys():
            _remove(root, name)
        for name, digest in files.items():
            if ours.get(name) != digest:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).replace(root / name)
        self._record(Written(files, stamp))
        return set_aside

    def write_run_file(self, facts: dict[str, Any]) -> None:
        content = msgspec.json.format(msgspec.json.encode(facts | {"files": self.written.files})) + b"\n"
        write_atomically(self._folder.root / RUN_FILE, content, scratch=self._folder.private)

    def _still_ours(self) -> dict[str, str]:
        """Return the files that are as we wrote them. One that the user has changed is theirs."""
        listed = [*self.written.files.items(), *self.written.replacing.items()]
        inside = [
            (name, digest) for name, digest in listed if not Path(name).is_absolute() and ".." not in name.split("/")
        ]
        return {name: digest for name, digest in inside if digest_of_file(self._folder.root / name) == digest}

    def _record(self, written: Written) -> None:
        write_atomically(self._note, msgspec.json.encode(written))
        self.written = written


def _set_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.kept-{number}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def _remove(root: Path, name: str) -> None:
    (root / name).unlink()
    for parent in Path(name).parents[:-1]:
        with suppress(OSError):  # it still holds something
            (root / parent).rmdir()
