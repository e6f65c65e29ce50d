"""The output folder: where everything in it lies, and who may write to it."""

import shutil
from hashlib import file_digest
from pathlib import Path
from secrets import token_hex
from typing import TypeVar

import msgspec

from limitscan.errors import InputError
from limitscan.outputs.presentation import FORMAT_VERSION

T = TypeVar("T")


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
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return None


class Folder:
    """Tables and figures lie in `root`. All the rest lies in `private`, which belongs to limitscan alone."""

    def __init__(self, root: Path) -> None:
        from filelock import FileLock

        self.shown = root  # as the user wrote it, for messages
        self.root = root.resolve()
        self.private = self.root / ".limitscan"
        self.store = self.private / f"store-{FORMAT_VERSION}"
        self.work = self.private / "run"  # Snakemake's working directory
        self.staging = self.work / "staging"
        self._lock = FileLock(self.private / "lock", timeout=0, thread_local=False)

    def show(self, path: Path) -> Path:
        return self.shown / path.relative_to(self.root)

    def lock(self) -> None:
        """Keep other runs out. The system lifts the lock when this process ends, however it ends."""
        try:
            self.private.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except TimeoutError:
            raise InputError(
                f"{self.shown}: another limitscan is already running in this folder. "
                "Wait for it, or choose another folder with --out."
            ) from None
        except OSError as error:
            raise InputError(
                f"{self.shown}: cannot write here ({error.strerror}). Choose a folder with --out."
            ) from None

    def unlock(self) -> None:
        self._lock.release(force=True)

    def tidy_work(self) -> None:
        """Remove what a finished run no longer needs. Its logs stay."""
        for name in ("jobs", "staging"):
            shutil.rmtree(self.work / name, ignore_errors=True)

    def clear_work(self) -> None:
        """Remove what the last run left, Snakemake's own lock included. Its jobs stop when their plans are gone."""
        if self.work.exists():
            # On NFS a file cannot be removed while a job has it open, but its folder can be moved.
            self.work.rename(self.private / f"old-{token_hex(6)}")
        for old in self.private.glob("old-*"):
            shutil.rmtree(old, ignore_errors=True)
