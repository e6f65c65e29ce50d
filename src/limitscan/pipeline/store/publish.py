"""Move a run's finished files into the output folder, and remove those that only an earlier run wrote."""

import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec

from limitscan.pipeline.store.folder import Folder, digest_of_file, read_json, write_atomically

RUN_FILE = "run.json"


class Written(msgspec.Struct):
    """The files that we wrote, with their digests."""

    files: dict[str, str] = {}
    stamp: str = ""  # a digest of what they were made from; empty while they are being replaced
    replacing: dict[str, str] = {}  # the files before them, which Snakemake puts back if it is stopped
    left: list[str] = []  # files of earlier runs that the user has changed, and that no longer apply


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

    def publish(self, stamp: str) -> list[Path]:
        """Publish the files of the staging folder. Return where other people's files of the same names went."""
        root, staging = self._folder.root, self._folder.staging
        paths = sorted(filter(Path.is_file, staging.rglob("*")))
        files = {path.relative_to(staging).as_posix(): digest_of_file(path) or "" for path in paths}
        ours = self._still_ours()
        for name in filter(_is_inside, self.written.files):
            _partial(root / name).unlink(missing_ok=True)  # of a run that was cut short
        foreign = [root / name for name in files if name not in ours and (root / name).exists()]
        if not self.written.files and (root / RUN_FILE).exists():
            foreign.append(root / RUN_FILE)
        set_aside = [_set_aside(path) for path in foreign]
        edited = {*self.written.files, *self.written.left} - ours.keys() - files.keys()
        left = sorted(name for name in edited if (root / name).exists())

        self._record(Written(files, replacing=ours, left=left))
        for name in ours.keys() - files.keys():
            _remove(root, name)
        for name, digest in files.items():
            if ours.get(name) != digest:
                _move(staging / name, root / name)
        self._record(Written(files, stamp, ours, left))
        self._folder.discard(staging)
        return set_aside

    def leftovers(self) -> list[Path]:
        """Return the files of earlier runs that became the user's, and are therefore still there."""
        root = self._folder.root
        kept = (path for place in ("", "figures", "hepdata") for path in (root / place).glob("*.kept-[0-9]*"))
        return sorted({*kept, *(root / name for name in self.written.left if (root / name).exists())})

    def _still_ours(self) -> dict[str, str]:
        """Return the files that are as we wrote them. One that the user has changed is theirs."""
        listed = [*self.written.files.items(), *self.written.replacing.items()]
        inside = [(name, digest) for name, digest in listed if _is_inside(name)]
        return {name: digest for name, digest in inside if digest_of_file(self._folder.root / name) == digest}

    def _record(self, written: Written) -> None:
        write_atomically(self._note, msgspec.json.encode(written))
        self.written = written


def _is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in name.split("/")


def _move(source: Path, target: Path) -> None:
    """Move a file in two steps, since its target's folder may be a link to another file system."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, _partial(target))
    _partial(target).replace(target)


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def _set_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.kept-{number}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def _remove(root: Path, name: str) -> None:
    (root / name).unlink()
    for parent in Path(name).parents[:-1]:
        with suppress(OSError):  # it still holds something
            (root / parent).rmdir()
