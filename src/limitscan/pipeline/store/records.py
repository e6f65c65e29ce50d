"""A folder of append-only files of checksummed records.

Each writer appends to a file of its own, so no lock is needed, even on a shared file system. A reader passes over a
record that is torn or damaged, and loses nothing that was written before it.
"""

import os
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO, NamedTuple
from zlib import crc32

_HEADER = struct.Struct("<HQI")  # the lengths of the key and of the content, and their checksum
_SUFFIX = ".records"
_MANY_FILES = 16
_SMALL_FILE = 4 << 20


class Place(NamedTuple):
    """Where a record's content lies."""

    key: str
    path: Path
    start: int
    length: int
    checksum: int

    def read(self, file: BinaryIO | None = None) -> bytes:
        """Return the content, from the `file` if that is open already. It is empty if damaged, or moved since."""
        with suppress(FileNotFoundError), nullcontext(file) if file else self.path.open("rb") as source:
            source.seek(self.start)
            if crc32(content := source.read(self.length), crc32(self.key.encode())) == self.checksum:
                return content
        return b""


def _places(paths: Iterable[Path]) -> Iterator[tuple[Place, BinaryIO]]:
    """Yield every record's place and its open file, without reading or checking its content."""
    for path in paths:
        with suppress(FileNotFoundError), path.open("rb") as file:  # a run may be merging files
            size, position = os.fstat(file.fileno()).st_size, 0
            while position + _HEADER.size <= size:
                file.seek(position)
                key_length, length, checksum = _HEADER.unpack(file.read(_HEADER.size))
                start = position + _HEADER.size + key_length
                if not key_length or (position := start + length) > size:
                    break
                yield Place(file.read(key_length).decode("latin-1"), path, start, length, checksum), file


def _intact(paths: Iterable[Path]) -> Iterator[tuple[str, bytes]]:
    return ((place.key, held) for place, file in _places(paths) if (held := place.read(file)))


class Records:
    """The records in `folder`. New ones go to a file whose name starts with `writer`."""

    def __init__(self, folder: Path, writer: str = "merged") -> None:
        self.folder = folder
        self._own_file = folder / f"{writer}.{token_hex(6)}{_SUFFIX}"

    def files(self, writer: str = "*") -> list[Path]:
        return sorted(self.folder.glob(f"{writer}.*{_SUFFIX}"))

    def places(self) -> Iterator[Place]:
        return (place for place, _ in _places(self.files()))

    def read(self, writer: str = "*") -> dict[str, bytes]:
        """Return the content of every intact record, by key."""
        return dict(_intact(self.files(writer)))

    def append(self, records: Iterable[tuple[str, bytes]]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        # Closing the file is what shows the records to other nodes.
        with self._own_file.open("ab") as file:
            for key, content in records:
                name = key.encode()
                file.write(_HEADER.pack(len(name), len(content), crc32(content, crc32(name))) + name + content)

    def compact(self) -> None:
        """Merge the small files, once there are many."""
        small = [path for path in self.files() if path.stat().st_size < _SMALL_FILE]
        if len(small) > _MANY_FILES:
            self.keep(lambda _: True, small)

    def keep(self, wanted: Callable[[str], bool], paths: Iterable[Path] = ()) -> None:
        """Merge these files, or else all, and drop the records whose keys are not wanted."""
        # A file goes only once its records are copied, so an interruption loses nothing and little room is needed.
        merged = Records(self.folder)
        for path in paths or self.files():
            merged.append(record for record in _intact([path]) if wanted(record[0]))
            path.unlink()
