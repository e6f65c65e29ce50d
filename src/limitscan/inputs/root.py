"""Histograms from ROOT files."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.sources import Sources
from limitscan.model.spec import Array

_CONTENT_TYPES = {"TH1D": ">f8", "TH1F": ">f4", "TH1L": ">i8", "TH1I": ">i4", "TH1S": ">i2", "TH1C": "i1"}
_BYTE_COUNT_FLAG = 0x40000000
_MAX_HISTOGRAM_BYTES = 2**28


class Histogram(NamedTuple):
    """Bin contents and their statistical errors, without underflow and overflow."""

    values: Array
    errors: Array
    edges: Array | None = None
    errors_are_stored: bool = True  # if not, they are the square roots of the contents, as ROOT reports them


class RootFile:
    """The histograms in `content`. Messages call the file `where`."""

    def __init__(self, content: bytes, where: str) -> None:
        import uproot

        self._where = where
        self._listings: dict[str, dict[str, Any]] = {}
        with self._refusing_damage():
            self._top = uproot.open(BytesIO(content), use_threads=False)

    def __contains__(self, name: str) -> bool:
        folder, _, leaf = name.rpartition("/")
        return leaf in self._listing(folder)

    def histogram(self, name: str) -> Histogram:
        """Return the histogram at the path `name`: its latest cycle, unless the name ends in one, such as `;1`."""
        key = self._key(name)
        if key.fClassName not in _CONTENT_TYPES:
            raise InputError(f"{self._where}: {name} is a {key.fClassName}. Save it as a one-dimensional TH1D or TH1F.")
        if key.data_uncompressed_bytes > _MAX_HISTOGRAM_BYTES:
            raise InputError(f"{self._where}: {name} is larger than {_MAX_HISTOGRAM_BYTES >> 20} MB. Use fewer bins.")
        with self._refusing_damage():
            record = key.get_uncompressed_chunk_cursor()[0].raw_data
            histogram = _unpack_th1(record, _CONTENT_TYPES[key.fClassName])
        if not np.isfinite(histogram.values).all():
            first = np.flatnonzero(~np.isfinite(histogram.values))[0] + 1
            raise InputError(f"{self._where}: bin {first} of {name} is not a finite number. Fill the histogram again.")
        return histogram

    def names(self) -> list[str]:
        """Return the path of everything in the file."""
        with self._refusing_damage():
            return list(self._top.keys(cycle=False))

    def matrix(self, name: str) -> Array:
        """Return the contents of a square two-dimensional histogram."""
        key = self._key(name)
        if not key.fClassName.startswith("TH2") or key.data_uncompressed_bytes > _MAX_HISTOGRAM_BYTES:
            raise InputError(f"{self._where}: {name} is a {key.fClassName}. Save the matrix as a TH2D or TH2F.")
        with self._refusing_damage():
            values = np.array(key.get().values(), float)
        if values.shape != values.T.shape or not np.isfinite(values).all():
            raise InputError(f"{self._where}: {name} is not a square matrix of finite numbers.")
        return values

    def _key(self, name: str) -> Any:
        folder, _, leaf = name.rpartition("/")
        listing = self._listing(folder)
        if leaf in listing:
            return listing[leaf]
        while not listing:
            folder, _, leaf = folder.rpartition("/")
            listing = self._listing(folder)
            if not folder:
                break
        similar = get_close_matches(leaf, [known for known in listing if ";" not in known], n=3)
        hint = f" Similar names in {folder or 'the top folder'}: {', '.join(similar)}." if similar else ""
        raise InputError(f"{self._where} has no histogram {name}.{hint}")

    def _listing(self, folder: str) -> dict[str, Any]:
        """Return a folder's keys by name, with and without the cycle. A missing folder has none."""
        if folder not in self._listings:
            with self._refusing_damage():
                directory = self._directory(folder)
                names = [] if directory is None else directory.keys(recursive=False)
                keys = sorted(map(directory.key, names), key=lambda key: abs(key.fCycle)) if names else []
            self._listings[folder] = {name: key for key in keys for name in (key.fName, f"{key.fName};{key.fCycle}")}
        return self._listings[folder]

    def _directory(self, folder: str) -> Any:
        parent, _, leaf = folder.strip("/").rpartition("/")
        if not leaf:
            return self._top
        key = self._listing(parent).get(leaf)
        return key.get() if key is not None and key.fClassName.startswith("TDirectory") else None

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # uproot and its decompressors raise many kinds
            raise InputError(f"{self._where} is not a ROOT file, or is damaged. Write or copy it again.") from error


def open_root(path: Path, sources: Sources) -> RootFile:
    """Return a scan's one copy of a file."""
    if ("root", path) not in sources.memo:
        sources.memo["root", path] = RootFile(sources.read(path), sources.label(path))
    return sources.memo["root", path]


class _Record:
    """A position in a serialised object. Each object in it starts with its length, so it can be stepped over."""

    def __init__(self, content: Any) -> None:
        self._content = content
        self.position = 0

    def numbers(self, layout: str) -> tuple[Any, ...]:
        numbers = struct.unpack_from(layout, self._content, self.position)
        self.position += struct.calcsize(layout)
        return numbers

    def array(self, dtype: str = ">f8") -> Array:
        (length,) = self.numbers(">I")
        array = np.frombuffer(self._content, dtype, length, self.position)
        self.position += array.nbytes
        return array.astype(float)

    def enter(self) -> int:
        """Step into the object that starts here, and return where it ends."""
        start = self.position
        count, _version = self.numbers(">IH")
        if not count & _BYTE_COUNT_FLAG:
            raise ValueError("an object without a length")
        return start + 4 + int(count & ~_BYTE_COUNT_FLAG)

    def skip(self, objects: int) -> None:
        for _ in range(objects):
            self.position = self.enter()


def _unpack_th1(content: Any, dtype: str) -> Histogram:
    """Return the three arrays of a TH1. uproot builds every axis and style object too, which is far slower."""
    record = _Record(content)
    record.enter()  # TH1D or one of its siblings: a TH1, then the contents
    end_of_th1 = record.enter()
    record.skip(4)  # TNamed, TAttLine, TAttFill, TAttMarker
    record.numbers(">i")  # fNcells
    end_of_axis = record.enter()
    record.skip(2)  # TNamed, TAttAxis
    n_bins, low, high = record.numbers(">idd")
    edges = record.array()
    record.position = end_of_axis
    record.skip(2)  # fYaxis, fZaxis
    record.numbers(">2h8d")  # from fBarOffset to fNormFactor
    record.array()  # fContour
    squared_weights = record.array()
    record.position = end_of_th1
    contents = record.array(dtype)
    if len(contents) != n_bins + 2 or len(squared_weights) not in (0, n_bins + 2) or len(edges) not in (0, n_bins + 1):
        raise ValueError("arrays that do not match the axis")
    variances = squared_weights if len(squared_weights) else contents
    if not len(edges):
        edges = low + (high - low) / n_bins * np.arange(n_bins + 1)
    return Histogram(contents[1:-1], np.sqrt(np.abs(variances[1:-1])), edges, len(squared_weights) > 0)
