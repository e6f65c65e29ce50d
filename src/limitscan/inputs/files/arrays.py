"""Arrays of numbers from NumPy's .npy and .npz files, and from HDF5. Nothing is ever unpickled."""

from contextlib import AbstractContextManager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from limitscan.config.caps import MAX_HISTOGRAM_BYTES
from limitscan.errors import InputError, refusing_damage
from limitscan.inputs.files.sources import Sources, plain_suffix
from limitscan.model.spec import Array
from limitscan.words import suggestion

_HDF5 = (".h5", ".hdf5", ".hdf")


class ArrayFile:
    """The arrays in one file, by name. That of a .npy file has none."""

    def __init__(self, path: Path, sources: Sources) -> None:
        self.label, self._suffix = sources.label(path), plain_suffix(path)
        if self._suffix not in (".npy", ".npz", *_HDF5):
            raise InputError(f"{self.label}: an array is read from .npy, .npz or {', '.join(_HDF5)}. Save it as one.")
        self._content = BytesIO(sources.read(path))
        self._read: dict[str | None, Array] = {}
        self.names: list[str] = []
        with self._refusing_damage():
            if self._suffix == ".npz":
                self._file: Any = np.load(self._content, allow_pickle=False)
                self.names = self._file.files
            elif self._suffix in _HDF5:
                import h5py

                self._file = h5py.File(self._content)
                # This passes over links, which could lead to files that no one has noted.
                self._file.visititems(lambda name, it: self.names.append(name) if hasattr(it, "shape") else None)

    def array(self, name: str | None) -> Array:
        if name not in self._read:
            with self._refusing_damage():
                numbers = np.asarray(self._stored(name))
            if numbers.dtype.kind not in "iuf" or not numbers.size:
                kind = numbers.dtype if numbers.size else "nothing"
                raise InputError(f"{self.label}: {name or 'the array'} holds {kind}. Save plain numbers.")
            self._read[name] = np.atleast_1d(numbers).astype(float)
        return self._read[name]

    def _stored(self, name: str | None) -> Any:
        if self._suffix == ".npy":
            if name:
                raise InputError(f"{self.label} holds one array, without a name. Remove name.")
            return np.lib.format.read_array(self._content, allow_pickle=False)
        name = self.names[0] if name is None and len(self.names) == 1 else (name or "").strip("/")
        if name not in self.names:
            problem = f"{self.label} has no array {name}" if name else f"name is missing, for {self.label}"
            raise InputError(f"{problem}. {suggestion(name, self.names)}")
        is_hdf5 = self._suffix in _HDF5
        if is_hdf5 and (self._file[name].external or self._file[name].is_virtual):
            raise InputError(f"{self.label}: the numbers of {name} are in other files. Save them in this one.")
        if (
            self._file[name].nbytes if is_hdf5 else self._file.zip.getinfo(f"{name}.npy").file_size
        ) > MAX_HISTOGRAM_BYTES:
            raise InputError(f"{self.label}: {name} holds more than the limit of {MAX_HISTOGRAM_BYTES >> 20} MiB.")
        return self._file[name][()]

    def _refusing_damage(self) -> AbstractContextManager[None]:
        return refusing_damage(
            f"{self.label} is damaged, is no {self._suffix} file, or holds pickled Python objects, which are never "
            "loaded. Save plain arrays of numbers."
        )


def open_arrays(path: Path, sources: Sources) -> ArrayFile:
    return sources.once(("arrays", path), lambda: ArrayFile(path, sources))
