"""The output folder: where everything in it lies, and who may write to it."""

import os
import re
import shutil
from hashlib import file_digest
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryFile
from typing import TypeVar

import msgspec
from filelock import FileLock
from platformdirs import user_cache_path

from limitscan.errors import InputError
from limitscan.outputs.presentation import FORMAT_VERSION

T = TypeVar("T")
LOCKED = "LIMITSCAN_LOCKED"  # in the environment of a run's steps: the folder that their run has locked


def write_atomically(path: Path, content: bytes, *, scratch: Path | None = None) -> None:
    """Replace a file so that a reader sees either all of the old or all of the new."""
    partial = (scratch or path.parent) / f"{path.name}.partial"
    partial.write_bytes(content)
    partial.replace(path)


def digest_of_file(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def read_json(path: Path, kind: type[T]) -> T | None:
    """Return one of our own notes, or None if it is absent or damaged: each can be made again."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def default_folder(name: str) -> Path:
    """Return results/<name>, whatever the name holds."""
    return Path("results") / re.sub(r"^\.+|[/\\\x00-\x1f]", "_", name)


class Folder:
    """Tables and figures lie in `root`. All the rest lies in `private`, which belongs to limitscan alone."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.main_files = [root / name for name in ("limits.parquet", "limits.csv", "report.html")]
        self.private = root / ".limitscan"
        self.store = self.private / f"store-{FORMAT_VERSION}"
        self.manifest = self.private / "manifest"
        self.failures = self.private / "failures.json"
        self.owner = self.private / "owner"
        self.outdated = self.private / "outdated"
        self.work = self.private / "run"
        self.logs = self.work / "logs"
        self.jobs = self.work / "jobs"  # rounds, and each job's plan, progress and status
        self.staging = self.jobs / "staging"
        self.closing = self.jobs / "closing.txt"
        self.trouble = self.jobs / "trouble.txt"  # written once the tables are published, and empty if all went well
        self.checked = self.jobs / "checked"
        self.staging_lock = FileLock(self.private.absolute() / "staging.lock")
        self._lock = FileLock(self.private.absolute() / "lock", timeout=0, thread_local=False)

    def round(self, number: int | str) -> Path:
        return self.jobs / f"round-{number}.json"

    def lock(self) -> None:
        """Keep other runs out. The system lifts the lock when this process ends, however it ends."""
        if os.environ.get(LOCKED) == str(self.root.resolve()):
            return
        try:
            self.private.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except TimeoutError:
            raise InputError(
                f"{self.root}: another limitscan is already running in this folder. "
                "Wait for it, or choose another folder with --out."
            ) from None
        except OSError as error:
            raise InputError(
                f"{self.root}: cannot write here ({error.strerror}). Choose a folder with --out."
            ) from None

    def discard(self, part: Path) -> None:
        """Remove a private folder. On NFS a file cannot be removed while a job has it open, but its folder can move."""
        if part.exists():
            part.rename(self.private / f"old-{token_hex(6)}")
        for old in self.private.glob("old-*"):
            shutil.rmtree(old, ignore_errors=True)

    def provide_cache(self) -> None:
        """Have Snakemake, matplotlib and the kernels keep their caches here, if the user's own cannot be written."""
        if given := os.environ.get("LIMITSCAN_CACHE"):
            os.environ["LIMITSCAN_CACHE"] = str(Path(given).absolute())  # jobs start in another directory
        try:
            user_cache_path().mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=user_cache_path()).close()
        except OSError:
            os.environ["XDG_CACHE_HOME"] = str(self.private.resolve() / "cache")
