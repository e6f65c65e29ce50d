"""A workspace's objects as the graph's nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from math import inf, isnan
from typing import Any, TypeVar

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.files.root.cursor import DAMAGE
from limitscan.inputs.files.root.keys import KeyFile
from limitscan.inputs.roofit.graph import Binning, Category, Lazy, Node, Variable, nodes_in
from limitscan.inputs.roofit.rootfile.data import StoredDataset, category_index
from limitscan.inputs.roofit.rootfile.records import Record

T = TypeVar("T")

_INFINITY = 1e30  # RooFit's, before ROOT 6.28
_MAX_NESTING = 6
_ONE_PROXY = ("RooTemplateProxy<", "RooRealProxy", "RooCategoryProxy", "RooArgProxy")
_PROXIES = (*_ONE_PROXY, "RooCollectionProxy<", "RooListProxy", "RooSetProxy")
_COLLECTIONS = (*_PROXIES[4:], "RooArgList", "RooArgSet", "RooLinkedList", "TList", "THashList", "TObjArray")
_WITHOUT_PROXIES = ("RooAbsPdf", "RooAbsReal", "RooAbsCategory", "RooAbsArg")


def damaged(where: str) -> InputError:
    return InputError(f"{where} is not a ROOT file, or is damaged. Write or copy it again.")


class Converter:
    """Turns each record of a workspace into the graph's value, once. Messages call the file `where`."""

    def __init__(self, file: KeyFile, where: str) -> None:
        self.file, self.where = file, where
        self._values: dict[Record, Any] = {}

    def guarded(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that reads from the file."""
        try:
            return function(*arguments)
        except InputError:
            raise
        except DAMAGE as error:
            raise damaged(self.where) from error

    def lazy(self, index: Callable[[], Mapping[str, Any]], make: Callable[[Any], T]) -> Lazy[T]:
        return Lazy(partial(self.guarded, index), partial(self.guarded, make))

    def value(self, held: Any, nesting: int = 0) -> Any:
        """Return a member in the form that `Node` describes."""
        if nesting > _MAX_NESTING:
            raise ValueError("collections nested too deeply")
        if isinstance(held, Record):
            if held not in self._values:
                self._values[held] = self._object(held, nesting)
            return self._values[held]
        if isinstance(held, np.ndarray):
            return held.astype(float)
        if isinstance(held, list):
            return tuple(self.value(item, nesting + 1) for item in held)
        if isinstance(held, dict):
            return {key: self.value(item, nesting + 1) for key, item in held.items()}
        return held

    def node(self, record: Any, kind: Any = Node) -> Any:
        node = self.value(record)
        if not isinstance(node, kind):
            raise ValueError("an object of the wrong class")
        return node

    def _object(self, record: Record, nesting: int) -> Any:
        kind = record.kind
        if kind.startswith(_ONE_PROXY):
            return self.value(record.get("_arg"), nesting + 1)
        if kind.startswith(_COLLECTIONS):
            items = record.items()
            if kind == "RooArgSet" and (name := record.get("_name")) in ("nset", "cset"):  # of a RooProdPdf's factor
                return Node(name, kind, {"_list": self.value(items, nesting)})
            if items and items[0].kind.startswith(_ONE_PROXY):  # as in a RooSimultaneous, which names them by state
                return {item.name: self.value(item, nesting + 1) for item in items}
            return self.value(items, nesting)
        if kind in ("RooDataHist", "RooDataSet"):
            return StoredDataset(self, record)
        if kind.startswith("TArray"):
            return record.need("fArray", np.ndarray).astype(float)
        if kind.startswith(("TVectorT<", "TMatrixT")):
            elements = record.need("fElements", np.ndarray).astype(float)
            return elements.reshape(record.need("fNrows", int), -1) if kind.startswith("TMatrixT") else elements
        if kind in ("RooRealVar", "RooConstVar"):
            return self._variable(record)
        if kind == "RooCategory":
            return self._category(record)
        return StoredNode(self, record)

    def _variable(self, record: Record) -> Variable:
        name, members, value = record.name, StoredMembers(self, record), record.need("_value", float)
        if record.kind == "RooConstVar":
            return Variable(name, value, is_constant=True, kind=record.kind, members=members)
        return Variable(
            name,
            value,
            _binning(record.need("_binning", Record)),
            is_constant=_is_constant(record),
            error=max(record.need("_error", float), 0.0),
            ranges=self.lazy(partial(_named_binnings, record), _binning),
            members=members,
        )

    def _category(self, record: Record) -> Category:
        if record.get("_stateNames") is None:
            states = {_label(state): category_index(state) for state in record.need("_types", Record).items()}
            index = category_index(record.need("_value", Record))
        else:
            states, order = record.need("_stateNames", dict), record.need("_insertionOrder", list)
            if not all(isinstance(label, str) for label in (*states, *order)):
                raise ValueError("a state without a label")
            if sorted(order) == sorted(states):
                states = {label: states[label] for label in order}
            index = record.need("_currentIndex", int)
        members = StoredMembers(self, record)
        return Category(record.name, states, index, is_constant=_is_constant(record), members=members)


class StoredMembers(Mapping[str, Any]):
    def __init__(self, converter: Converter, record: Record) -> None:
        self._converter, self._record = converter, record

    def __getitem__(self, name: str) -> Any:
        value = self.get(name, self)
        if value is self:
            raise KeyError(name)
        return value

    def get(self, name: str, default: Any = None) -> Any:
        converter = self._converter
        return converter.guarded(lambda: converter.value(self._record.get(name, default)))

    def __iter__(self) -> Iterator[str]:
        return iter(self._converter.guarded(lambda: {name: 0 for part in self._record.parts() for name in part.own}))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class StoredNode(Node):
    def __init__(self, converter: Converter, record: Record) -> None:
        super().__init__(record.name, record.kind, StoredMembers(converter, record))
        self._converter, self._record = converter, record

    @cached_property
    def inputs(self) -> tuple[Node, ...]:
        return self._converter.guarded(lambda: nodes_in(map(self._converter.value, self._proxies())))

    def _proxies(self) -> Iterator[Record]:
        for part in self._record.parts(_WITHOUT_PROXIES):
            for name, held in list(part.own.items()):
                if type(held) is partial and held.func == part.records.follow:  # a proxy that may be left out
                    held = part.get(name)
                if isinstance(held, Record) and (held.kind.startswith(_PROXIES) or name == "_pdfProxyList"):
                    yield held


def _is_constant(record: Record) -> bool:
    return "Constant" in record.need("_boolAttrib", list)


def _label(state: Record) -> str:
    return state.need("_label", np.ndarray).tobytes().partition(b"\0")[0].decode("utf-8", "replace")


def _named_binnings(variable: Record) -> dict[str, Any]:
    shared = variable.get("_sharedProp")
    held = shared.get("_altBinning") if isinstance(shared, Record) else None
    return {binning.name: binning for binning in held.items()} if isinstance(held, Record) else dict(held or {})


def _binning(record: Any) -> Binning:
    if not isinstance(record, Record):
        raise ValueError("no binning")
    if record.kind == "RooRangeBinning":
        low, high = record.need("_range", np.ndarray).astype(float).tolist()
    elif record.kind in ("RooUniformBinning", "RooBinning"):
        low, high = record.need("_xlo", float), record.need("_xhi", float)
    else:
        raise InputError(f"a variable has a {record.kind}. Give it a range between two numbers.")
    if isnan(low) or isnan(high):
        raise ValueError("a range that is no number")
    low, high = -inf if low <= -_INFINITY else low, inf if high >= _INFINITY else high
    if record.kind != "RooBinning":
        return Binning(low, high, record.need("_nbins", int) if record.kind == "RooUniformBinning" else 1)
    boundaries = record.need("_boundaries", np.ndarray).astype(float)
    edges = np.unique([low, *boundaries[(low < boundaries) & (boundaries < high)], high])
    return Binning(low, high, len(edges) - 1, edges)
