"""The keys of a ROOT file and their bytes.

uproot reads these too, but takes longer to load than most files take to read, and believes a damaged length.
"""

import lzma
from collections.abc import Iterator
from struct import Struct
from typing import Any, NamedTuple

import cramjam
import xxhash
from isal import isal_zlib

from limitscan.config.caps import MAX_WORKSPACE_BYTES
from limitscan.errors import InputError
from limitscan.inputs.files.root.cursor import INT, SHORT, Cursor

# Each comes in a form with 32-bit positions and one with 64-bit positions, and its version tells which.
_FILE = {False: Struct(">iiiiiiBiii"), True: Struct(">iqqiiiBiqi")}
_DIRECTORY = {False: Struct(">IIiiiii"), True: Struct(">IIiiqqq")}
_SEEKS = {False: Struct(">ii"), True: Struct(">qq")}
_KEY = Struct(">ihiIhh")
_LARGE_FILE, _LARGE_RECORD = 1_000_000, 1000
_BLOCK_HEADER_BYTES, _LZ4_CHECKSUM_BYTES = 9, 8
_LZMA_MEMORY = 256 << 20
_DAMAGED_BLOCK: Any = (isal_zlib.error, lzma.LZMAError, cramjam.DecompressionError)


class Key(NamedTuple):
    kind: str
    name: str
    cycle: int
    start: int
    header_bytes: int
    stored_bytes: int  # with the header
    object_bytes: int

    @property
    def is_folder(self) -> bool:
        return self.kind.startswith("TDirectory")


def read_key(cursor: Cursor) -> Key:
    stored_bytes, version, object_bytes, _, header_bytes, cycle = cursor.fields(_KEY)
    start, _ = cursor.fields(_SEEKS[version > _LARGE_RECORD])
    kind, name, _ = cursor.text(), cursor.text(), cursor.text()
    return Key(kind, name, abs(cycle), start, header_bytes, stored_bytes, object_bytes)


class KeyFile:
    """A ROOT file's content."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        if not content.startswith(b"root"):
            raise ValueError("no ROOT file")
        cursor = self.cursor(4)
        is_large = cursor.read(INT) >= _LARGE_FILE
        begin, _, _, _, _, name_bytes, _, _, self._streamers, _ = cursor.fields(_FILE[is_large])
        self._top = begin + name_bytes
        self._listed: dict[int, Key | None] = {}  # by where its keys are listed

    def cursor(self, at: int) -> Cursor:
        if not 0 < at < len(self.content):
            raise ValueError("a position outside the file")
        return Cursor(self.content, at)

    def streamers(self) -> Cursor:
        """Return the list that describes the file's classes."""
        return self.open(read_key(self.cursor(self._streamers)))

    def listing(self, folder: Key | None = None) -> list[Key]:
        """Return the keys in a folder, by default the top one, with later cycles last."""
        cursor = self.cursor(folder.start + folder.header_bytes if folder else self._top)
        is_large = cursor.read(SHORT) > _LARGE_RECORD
        listing = cursor.fields(_DIRECTORY[is_large])[-1]
        if folder and not listing:
            return []
        if self._listed.setdefault(listing, folder) != folder:
            raise ValueError("a folder that is in two places, or within itself")
        cursor = self.cursor(listing + read_key(self.cursor(listing)).header_bytes)
        return sorted((read_key(cursor) for _ in range(cursor.count())), key=lambda key: key.cycle)

    def keys(self) -> Iterator[tuple[str, Key]]:
        """Yield every key with its path, later cycles of a name last."""
        folders: list[tuple[str, Key | None]] = [("", None)]
        for path, folder in folders:
            keys = self.listing(folder)
            yield from ((path + key.name, key) for key in keys)
            folders += {f"{path}{key.name}/": key for key in keys if key.is_folder}.items()

    def open(self, key: Key) -> Cursor:
        """Return a cursor at a key's object, decompressed."""
        start, end = key.start + key.header_bytes, key.start + key.stored_bytes
        if not 0 < key.start < start <= end <= len(self.content):
            raise ValueError("a key outside the file")
        header, stored = self.content[key.start : start], memoryview(self.content)[start:end]
        if key.object_bytes <= len(stored):
            return Cursor(header + stored, len(header))
        blocks = list(_blocks(stored))
        if sum(size for _, _, size in blocks) != key.object_bytes:
            raise ValueError("blocks that do not add up to their object")
        if key.object_bytes > MAX_WORKSPACE_BYTES:
            raise InputError(f"{key.name} holds more than the limit of {MAX_WORKSPACE_BYTES >> 20} MiB. Split it.")
        return Cursor(b"".join([header, *(_decompressed(*block) for block in blocks)]), len(header))


def _blocks(stored: memoryview) -> Iterator[tuple[bytes, memoryview, int]]:
    """Yield each block's algorithm, its bytes, and their number once decompressed."""
    while len(stored):
        end = _BLOCK_HEADER_BYTES + int.from_bytes(stored[3:6], "little")
        yield bytes(stored[:2]), stored[_BLOCK_HEADER_BYTES:end], int.from_bytes(stored[6:9], "little")
        stored = stored[end:]


def _decompressed(algorithm: bytes, block: memoryview, size: int) -> bytes | bytearray:
    """Return a block's content. No algorithm is let write more than the block declares."""
    try:
        if algorithm in (b"ZL", b"XZ"):
            stream = isal_zlib.decompressobj() if algorithm == b"ZL" else lzma.LZMADecompressor(memlimit=_LZMA_MEMORY)
            content = stream.decompress(block, size + 1)
            if stream.eof and len(content) == size:
                return content
        elif algorithm in (b"L4", b"ZS"):
            output = bytearray(size)
            if algorithm == b"L4":
                checksum, block = block[:_LZ4_CHECKSUM_BYTES], block[_LZ4_CHECKSUM_BYTES:]
                if xxhash.xxh64_digest(block) != checksum:
                    raise ValueError("a block with the wrong checksum")
                written = cramjam.lz4.decompress_block_into(block, output, output_len=size)
            else:
                written = cramjam.zstd.decompress_into(block, output)
            if written == size:
                return output
    except _DAMAGED_BLOCK as error:
        raise ValueError("a damaged block") from error
    raise ValueError("a block of an unknown kind or the wrong size")
