"""The objects in an HS3 file with their keys checked, and its axes and data."""

from __future__ import annotations

from math import inf, isfinite, prod
from typing import Any

import msgspec
import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.roofit.graph import Binning, Category, Dataset, Rows, Variable
from limitscan.model.spec import Array


class Entry:
    """A JSON object, which messages call `where`."""

    __slots__ = ("given", "where")

    def __init__(self, given: Any, where: str) -> None:
        if not isinstance(given, dict):
            raise InputError(f"{where} is not in the HS3 format: it must be an object with keys.")
        self.given: dict[str, Any] = given
        self.where = where

    def __contains__(self, key: str) -> bool:
        return self.given.get(key) is not None

    def get(self, key: str, kind: Any, default: Any = ...) -> Any:
        if key not in self:
            if default is ...:
                raise InputError(f"{self.where} is not in the HS3 format: it has no {key}.")
            return default
        try:
            return msgspec.convert(self.given[key], kind, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"{self.where}: {key} is not in the HS3 format: {error}.") from None

    @property
    def name(self) -> str:
        return self.get("name", str)

    def entry(self, key: str) -> Entry:
        """Return the object under a key, or an empty one."""
        return Entry(self.given[key] if key in self else {}, f"{self.where}: {key}")

    def entries(self, key: str) -> list[Entry]:
        """Return the objects in a list that may be missing."""
        return [
            Entry(item, f"{self.where}: {item.get('name') or key if isinstance(item, dict) else key}")
            for item in self.get(key, list, ())
        ]

    def by_name(self, *keys: str) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        for entry in (entry for key in keys for entry in self.entries(key)):
            if found.setdefault(entry.name, entry).given != entry.given:
                raise InputError(f"{self.where}: there are two {' or '.join(keys)} named {entry.name}. Rename one.")
        return found

    def numbers(self, key: str, length: int | None = None) -> Array:
        values = self.get(key, list[float])
        if length not in (None, len(values)):
            raise InputError(f"{self.where}: {key} has {len(values)} numbers where {length} are needed.")
        if not all(map(isfinite, values)):
            raise InputError(f"{self.where}: {key} has a value that is no finite number.")
        return np.array(values, float)


def binning(axis: Entry, otherwise: Binning) -> Binning:
    """Return an axis' range and bins, with what it leaves open from `otherwise`."""
    if "edges" in axis:
        edges = axis.numbers("edges")
        if len(edges) < 2 or (np.diff(edges) <= 0).any():
            raise InputError(f"{axis.where}: its edges must be two or more rising numbers.")
        return Binning(float(edges[0]), float(edges[-1]), len(edges) - 1, edges)
    low, high = axis.get("min", float, otherwise.low), axis.get("max", float, otherwise.high)
    if "nbins" not in axis and (low, high) == (otherwise.low, otherwise.high):
        return otherwise
    return Binning(low, high, axis.get("nbins", int, otherwise.n_bins))


def binned_axes(entry: Entry) -> tuple[Variable, ...]:
    """Return a histogram's own copies of its observables."""
    axes = tuple(Variable(axis.name, 0.0, binning(axis, Binning(n_bins=0))) for axis in entry.entries("axes"))
    if not axes or not all(-inf < axis.low < axis.high < inf and axis.binning.n_bins > 0 for axis in axes):
        raise InputError(f"{entry.where} needs axes, each with edges or with min, max and nbins.")
    return axes


def histogram(name: str, entry: Entry, axes: tuple[Variable, ...]) -> Dataset:
    return Rows(name, axes, entry.numbers("contents", prod(axis.binning.n_bins for axis in axes)))


def events(entry: Entry, variables: tuple[Variable, ...]) -> Dataset:
    rows = entry.get("entries", list[list[float]], [])
    if any(len(row) != len(variables) for row in rows):
        raise InputError(f"{entry.where}: each of its entries needs one number for each of its {len(variables)} axes.")
    table = np.array(rows, float).reshape(len(rows), len(variables))
    weights = entry.numbers("weights", len(rows)) if "weights" in entry else np.ones(len(rows))
    return Rows(entry.name, variables, weights, {variable.name: table[:, k] for k, variable in enumerate(variables)})


class Joined(Dataset):
    """The data of a likelihood, which has a dataset of its own for each channel."""

    def __init__(self, name: str, category: Category, parts: Any) -> None:
        self.name, self.is_binned, self._category, self._parts = name, False, category, parts

    @property
    def variables(self) -> tuple[Variable | Category, ...]:
        return (self._category,)

    @property
    def weights(self) -> Array:
        raise InputError(f"the data {self.name} belong to several channels. Use them with a pdf of those channels.")

    def part(self, category: Category, label: str) -> Dataset:
        if label not in self._parts:
            raise InputError(f"the data {self.name} have nothing for the channel {label}.")
        return self._parts[label]
