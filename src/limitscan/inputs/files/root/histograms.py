"""Histograms from ROOT files."""

import re
from contextlib import AbstractContextManager
from difflib import get_close_matches
from functools import cached_property, lru_cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from limitscan.config.caps import MAX_HISTOGRAM_BYTES
from limitscan.errors import InputError, located, refusing_damage
from limitscan.inputs.files.root.keys import Key, KeyFile
from limitscan.inputs.files.root.th1 import Histogram, from_uproot, unpack_plain, unrolled
from limitscan.inputs.files.sources import Sources
from limitscan.model.spec import Array

_CONTENT_TYPES = {"TH1D": ">f8", "TH1F": ">f4", "TH1L": ">i8", "TH1I": ">i4", "TH1S": ">i2", "TH1C": "i1"}


class RootFile:
    """The histograms in `content`. Messages call the file `where`."""

    def __init__(self, content: bytes, where: str) -> None:
        self._where = where
        self._listings: dict[str, dict[str, Key]] = {}
        self.histogram = lru_cache(64)(self._histogram)  # its values, errors and edges are asked for in turn
        self.unrolled = lru_cache(64)(partial(self._histogram, most_dimensions=3))
        with self._refusing_damage():
            self._file = KeyFile(content)

    def __contains__(self, name: str) -> bool:
        folder, _, leaf = name.rpartition("/")
        return leaf in self._listing(folder)

    def _histogram(self, name: str, most_dimensions: int = 1) -> Histogram:
        """Return the histogram at the path `name`: its latest cycle, unless the name ends in one, such as `;1`."""
        key = self._key(name)
        is_flat = key.kind in _CONTENT_TYPES
        if not is_flat and not re.fullmatch(f"TH[1-{most_dimensions}][DFLISC]", key.kind):
            raise InputError(f"{self._where}: {name} is a {key.kind}. Save it as a one-dimensional TH1D or TH1F.")
        if key.object_bytes > MAX_HISTOGRAM_BYTES:
            raise InputError(
                f"{self._where}: {name} holds more than the limit of {MAX_HISTOGRAM_BYTES >> 20} MiB. Rebin it."
            )
        with self._refusing_damage(), located(f"{self._where}: {name}"):
            plain = unpack_plain(self._file.open(key), _CONTENT_TYPES[key.kind]) if is_flat else None
            histogram = plain or (from_uproot if is_flat else unrolled)(self._in_uproot.key(name).get())
        if not np.isfinite(histogram.values).all():
            first = np.flatnonzero(~np.isfinite(histogram.values))[0] + 1
            raise InputError(f"{self._where}: bin {first} of {name} is not a finite number. Fill the histogram again.")
        return histogram

    def names(self) -> list[str]:
        """Return the path of everything in the file."""
        with self._refusing_damage():
            return [path for path, key in dict(self._file.keys()).items() if key.name and "/" not in key.name]

    def matrix(self, name: str) -> Array:
        """Return the contents of a square two-dimensional histogram."""
        key = self._key(name)
        if not key.kind.startswith("TH2") or key.object_bytes > MAX_HISTOGRAM_BYTES:
            raise InputError(f"{self._where}: {name} is a {key.kind}. Save the matrix as a TH2D or TH2F.")
        with self._refusing_damage():
            th2 = self._in_uproot.key(name).get()
            values, buffer = np.array(th2.values(), float), th2.member("fBuffer")
        if len(buffer) and buffer[0] > 0:
            raise InputError(f"{self._where}: {name} has entries in its buffer. Call BufferEmpty() before saving it.")
        if values.shape != values.T.shape or not np.isfinite(values).all():
            raise InputError(f"{self._where}: {name} is not a square matrix of finite numbers.")
        return values

    @cached_property
    def _in_uproot(self) -> Any:
        import uproot  # slow to import, and a plain histogram needs none of it

        return uproot.open(BytesIO(self._file.content), use_threads=False)

    def _key(self, name: str) -> Key:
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

    def _listing(self, folder: str) -> dict[str, Key]:
        """Return a folder's keys by name, with and without the cycle. A missing folder has none."""
        if folder not in self._listings:
            parent, _, leaf = folder.strip("/").rpartition("/")
            own = self._listing(parent).get(leaf) if leaf else None
            with self._refusing_damage():
                keys = self._file.listing(own) if not leaf or (own and own.is_folder) else []
            self._listings[folder] = {name: key for key in keys for name in (key.name, f"{key.name};{key.cycle}")}
        return self._listings[folder]

    def _refusing_damage(self) -> AbstractContextManager[None]:
        return refusing_damage(f"{self._where} is not a ROOT file, or is damaged. Write or copy it again.")


def open_root(path: Path, sources: Sources) -> RootFile:
    return sources.once(("root", path), lambda: RootFile(sources.read(path), sources.label(path)))
