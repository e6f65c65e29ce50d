"""A workspace's datasets and histograms, from each kind of store."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.roofit.graph import Category, Dataset, Variable
from limitscan.inputs.roofit.rootfile.records import Record
from limitscan.inputs.roofit.rootfile.trees import branch_values
from limitscan.model.spec import Array

if TYPE_CHECKING:
    from limitscan.inputs.roofit.rootfile.nodes import Converter

T = TypeVar("T")


def category_index(state: Record) -> int:
    """Return the index of a `RooCatType`, which is how ROOT before 6.22 keeps a category's state."""
    return state.need("_value", int)


def _read_once(method: Callable[[StoredDataset], T]) -> cached_property[T]:
    return cached_property(wraps(method)(lambda self: self.converter.guarded(method, self)))


class StoredDataset(Dataset):
    def __init__(self, converter: Converter, record: Record) -> None:
        self.converter, self._record = converter, record
        self.name, self.is_binned = record.name, record.kind == "RooDataHist"

    @_read_once
    def variables(self) -> tuple[Variable | Category, ...]:
        held = self._record.need("_vars", Record).items()
        weight = None if self.is_binned else self._weight_name
        return tuple(
            self.converter.node(record, Variable | Category)
            for record in held
            if record.kind in ("RooRealVar", "RooCategory") and record.name != weight
        )

    @_read_once
    def weights(self) -> Array:
        if not self.is_binned:
            return self._stored[1]
        # A scan may read 10⁵ histograms. Their other members would double its memory.
        if not isinstance(weights := self._record.peek("_wgt"), np.ndarray):
            raise ValueError("a histogram without contents")
        return weights.astype(float)

    @_read_once
    def squared_errors(self) -> Array:
        squares = self._record.get("_sumw2") if self.is_binned else None
        if isinstance(squares, np.ndarray) and len(squares) == len(self.weights):
            return squares.astype(float)
        return super().squared_errors

    @_read_once
    def columns(self) -> dict[str, Array]:
        if self.is_binned:
            return super().columns
        columns, weights = self._stored
        if any(
            variable.name not in columns or len(columns[variable.name]) != len(weights) for variable in self.variables
        ):
            raise ValueError("a column that is missing or short")
        return {variable.name: columns[variable.name] for variable in self.variables}

    @_read_once
    def global_observables(self) -> dict[str, float]:
        held = self._record.get("_globalObservables")
        variables = (
            (self.converter.node(record, Variable) for record in held.items()) if isinstance(held, Record) else ()
        )
        return {variable.name: variable.value for variable in variables}

    @property
    def _weight_name(self) -> str | None:
        weight = self._record.get("_wgtVar")
        return weight.name if isinstance(weight, Record) else None

    @cached_property
    def _stored(self) -> tuple[dict[str, Array], Array]:
        store = self._record.need("_dstore", Record)
        if store.kind == "RooCompositeDataStore":
            return self._composite(store)
        return self._plain(store)

    def _plain(self, store: Record) -> tuple[dict[str, Array], Array]:
        """Return a store's columns and its weights."""
        if store.kind == "RooVectorDataStore":
            columns = _vectors(store)
        elif store.kind == "RooTreeDataStore":
            columns = branch_values(self.converter.file, store)
        else:
            raise InputError(f"the data {self.name} are in a {store.kind}. Call convertToVectorStore() on them.")
        weight = store.get("_wgtVar")
        if not isinstance(weight, Record):
            return columns, np.ones(len(next(iter(columns.values()), ())))
        if weight.name not in columns:
            raise ValueError("no weights")
        return columns, columns[weight.name]

    def _composite(self, store: Record) -> tuple[dict[str, Array], Array]:
        """Return the rows of a store that links one other store to each state of a category."""
        index, parts = store.need("_indexCat", Record).name, []
        for state, part in store.need("_dataMap", dict).items():
            if not isinstance(state, int) or not isinstance(part, Record):
                raise ValueError("a state without a store")
            columns, weights = self._plain(part)
            parts.append((columns | {index: np.full(len(weights), float(state))}, weights))
        values: dict[str, Any] = {v.name: v.value if isinstance(v, Variable) else v.index for v in self.variables}
        joined = {
            name: np.concatenate([[], *(columns.get(name, np.full(len(weights), value)) for columns, weights in parts)])
            for name, value in values.items()
        }
        return joined, np.concatenate([[], *(weights for _, weights in parts)])


def _vectors(store: Record) -> dict[str, Array]:
    columns = {}
    for member, owner in (
        ("_realStoreList", "_nativeReal"),
        ("_realfStoreList", "_nativeReal"),
        ("_catStoreList", "_cat"),
    ):
        for vector in store.need(member, list):
            if not isinstance(vector, Record):
                raise ValueError("a missing column")
            values = vector.need("_vec", (np.ndarray, list))
            if isinstance(values, list):
                values = [category_index(state) for state in values if isinstance(state, Record)]
            columns[vector.need(owner, Record).name] = np.array(values, float)
    return columns
