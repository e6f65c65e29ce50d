"""The one door to users' files. It remembers what was read, so that a later run can tell that nothing changed."""

import codecs
import glob
import json
import lzma
import os
from collections.abc import Callable, Hashable
from hashlib import file_digest, sha256
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any, TypeVar

from isal import igzip, isal_zlib

from limitscan.config.caps import MAX_FILE_BYTES
from limitscan.errors import InputError

T = TypeVar("T")

# isal is several times faster than the standard gzip, which counts where a file must be measured to be refused.
_DECOMPRESSORS: dict[str, Any] = {".gz": igzip.open, ".xz": lzma.open}
_DAMAGED_GZIP: Any = isal_zlib.error
_CHUNK_BYTES = 1 << 20
_UNMEASURED_BYTES = 96 << 20
# Excel saves UTF-8, UTF-16 or Windows-1252. Libraries that guess among encodings take some short UTF-8 for another.
_AS_WINDOWS = "limitscan.cp1252"


def _as_windows(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)


def matches(folder: Path, pattern: str) -> list[str]:
    """Return the files that a glob pattern matches, spelt as the pattern is."""
    return sorted(glob.glob(pattern, root_dir=folder))  # noqa: PTH207 (Path.glob takes no absolute pattern)


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _DECOMPRESSORS else path


def plain_suffix(path: Path) -> str:
    """Return the suffix under any compression, in lower case."""
    return _uncompressed(path).suffix.lower()


def plain_stem(path: Path) -> str:
    """Return the file's name without its suffix and compression."""
    return _uncompressed(path).stem


class Sources:
    """The files of one scan. Their names are relative to `folder`, the config's."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: dict[Path, str] = {}
        self.patterns: dict[tuple[Path, str], list[str]] = {}
        self.memo: dict[Any, Any] = {}  # for readers, to keep what they have parsed
        self.is_volatile = False  # whether a user's function was called that may read anything

    def unread(self) -> "Sources":
        """Return a copy that has parsed nothing, and that expects the files to be as they were."""
        copy = Sources(self.folder)
        copy.files, copy.patterns = dict(self.files), dict(self.patterns)
        return copy

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return the scan's one copy of something."""
        if key not in self.memo:
            self.memo[key] = make()
        return self.memo[key]

    def path(self, name: str, relative_to: Path | None = None) -> Path:
        return (relative_to or self.folder) / os.path.expanduser(name)  # noqa: PTH111 (leaves an unknown ~name alone)

    def label(self, path: Path) -> str:
        """Return the path as the config would give it."""
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)

    def glob(self, pattern: str) -> list[str]:
        key = (self.folder, pattern)
        if key not in self.patterns:
            self.patterns[key] = matches(*key)
        return self.patterns[key]

    def read(self, path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
        """Return a file's content, decompressed."""
        try:
            if not path.is_file():
                raise InputError(f"there is no file {self.label(path)}. Paths are relative to {self.folder}.")
            self._check_size(path, path.stat().st_size, limit)
            stored = path.read_bytes()
            digest = sha256(stored).hexdigest()
            if self.files.setdefault(path, digest) != digest:
                raise InputError(f"{self.label(path)} changed while it was being read. Run again.")
            return self._decompress(path, stored, limit) if path.suffix.lower() in _DECOMPRESSORS else stored
        except (OSError, EOFError, lzma.LZMAError, _DAMAGED_GZIP) as error:
            raise InputError(f"cannot read {self.label(path)}: {getattr(error, 'strerror', None) or error}.") from None

    def note(self, path: Path) -> None:
        """Remember a file that a user's own code reads."""
        if path not in self.files:
            try:
                with path.open("rb") as file:
                    self.files[path] = file_digest(file, "sha256").hexdigest()
            except OSError as error:
                raise InputError(
                    f"cannot read {self.label(path)}: {error.strerror}. Paths are relative to {self.folder}."
                ) from None

    def text(self, path: Path, limit: int) -> str:
        """Return a file's text, with every kind of line end as a newline."""
        content = self.read(path, limit)
        text = TextIOWrapper(BytesIO(content), json.detect_encoding(content), _AS_WINDOWS).read()
        if "\0" in text:
            raise InputError(f"{self.label(path)} is not text. Save it as text, with the encoding UTF-8.")
        return text

    def _decompress(self, path: Path, stored: bytes, limit: int) -> bytes:
        with _DECOMPRESSORS[path.suffix.lower()](BytesIO(stored)) as stream:
            content = stream.read(_UNMEASURED_BYTES)
            self._check_size(path, len(content), limit)
            if len(content) < _UNMEASURED_BYTES:
                return content
            # The rest is measured before it is kept, so that refusing a file takes little memory.
            del content
            while stream.read(_CHUNK_BYTES):
                self._check_size(path, stream.tell(), limit)
            stream.seek(0)
            return stream.read()

    def _check_size(self, path: Path, size: int, limit: int) -> None:
        if size > limit:
            raise InputError(f"{self.label(path)} holds more than the limit of {limit >> 20} MiB. Split it.")
