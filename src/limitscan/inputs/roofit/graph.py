"""A RooFit model as one graph of named nodes, whether it came from a workspace or from an HS3 file.

Classes and their members have the names that they have in C++, so a definition can be held beside RooFit's source.
Nothing is read before it is asked for, and any access may raise `InputError`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, Generic, TypeVar

import numpy as np

from limitscan.config.caps import MAX_BINS
from limitscan.errors import InputError
from limitscan.model.spec import Array
from limitscan.words import suggestion

T = TypeVar("T")


class Lazy(Mapping[str, T], Generic[T]):
    """Things by name. `index` lists them on first use, and `make` turns an entry of that list into its thing, once."""

    def __init__(self, index: Callable[[], Mapping[str, Any]], make: Callable[[Any], T]) -> None:
        self._list, self._make = index, make
        self._made: dict[str, T] = {}

    @cached_property
    def _index(self) -> Mapping[str, Any]:
        return self._list()

    def __getitem__(self, name: str) -> T:
        if name not in self._made:
            self._made[name] = self._make(self._index[name])
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._index

    def __iter__(self) -> Iterator[str]:
        return iter(self._index)

    def __len__(self) -> int:
        return len(self._index)


class Node:
    """An object of the class `kind`. There is one `Node` for each object, so nodes compare by identity.

    A value in `members` is a number, a text, an array, None (an empty pointer or proxy), a `Node` (a proxy's target,
    or an object without a name), a `Dataset`, or a tuple or dict of these. The methods below check which.
    """

    def __init__(self, name: str, kind: str, members: Mapping[str, Any] | None = None) -> None:
        self.name, self.kind = name, kind
        self.members: Mapping[str, Any] = {} if members is None else members

    def __repr__(self) -> str:
        return f"{self.kind} {self.name}"

    def get(self, member: str, kind: type | tuple[type, ...], default: Any = ...) -> Any:
        """Return a member of a type. `default` serves for one that is empty, or that older versions lack."""
        value = self.members.get(member)
        if value is None and default is not ...:
            return default
        if not isinstance(value, kind):
            raise InputError(f"{self} has no usable member {member}. Write the file again.")
        return value

    def number(self, member: str, default: Any = ...) -> float:
        """Return a number, a flag or the value of an enum."""
        return self.get(member, (float, int), default)

    def text(self, member: str, default: Any = ...) -> str:
        return self.get(member, str, default)

    def array(self, member: str, default: Any = ...) -> Array:
        return self.get(member, np.ndarray, default)

    def link(self, member: str, default: Any = ...) -> Node:
        return self.get(member, Node, default)

    def links(self, member: str, default: Any = ...) -> tuple[Node, ...]:
        nodes = self.get(member, tuple, default)
        if nodes is not default and not all(isinstance(node, Node) for node in nodes):
            raise InputError(f"{self} has no usable member {member}. Write the file again.")
        return nodes

    def dataset(self, member: str) -> Dataset:
        return self.get(member, Dataset)

    @property
    def attributes(self) -> tuple[str, ...]:
        """The flags that were set with `setAttribute`."""
        return self.get("_boolAttrib", tuple, ())

    @property
    def inputs(self) -> tuple[Node, ...]:
        """The nodes that this one is computed from: the targets of its proxies."""
        return nodes_in(self.members.values())


def nodes_in(members: Iterable[Any]) -> tuple[Node, ...]:
    """Return the nodes that some members are, or hold."""
    held = (m.values() if isinstance(m, dict) else m if isinstance(m, tuple) else (m,) for m in members)
    return tuple(node for values in held for node in values if isinstance(node, Node))


@dataclass(frozen=True, eq=False)
class Binning:
    """A range and its bins, which are equally wide unless `uneven` holds their edges."""

    low: float = -inf
    high: float = inf
    n_bins: int = 100
    uneven: Array | None = None

    @cached_property
    def edges(self) -> Array:
        if self.uneven is not None:
            return self.uneven
        if not (-inf < self.low < self.high < inf and 0 < self.n_bins <= MAX_BINS):
            raise InputError(
                f"an observable has {self.n_bins} bins from {self.low:g} to {self.high:g}. "
                f"Give it a finite range, and 1 to {MAX_BINS} bins."
            )
        edges = self.low + (self.high - self.low) / self.n_bins * np.arange(self.n_bins + 1)
        edges[-1] = self.high
        return edges


class Variable(Node):
    """A `RooRealVar` or a `RooConstVar`. `error` is 0 if it has none. `ranges` are its named ranges and binnings."""

    def __init__(
        self,
        name: str,
        value: float,
        binning: Binning = Binning(),
        *,
        is_constant: bool = False,
        error: float = 0.0,
        ranges: Mapping[str, Binning] | None = None,
        kind: str = "RooRealVar",
        members: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(name, kind, members)
        self.value, self.binning, self.is_constant, self.error = value, binning, is_constant, error
        self.low, self.high = binning.low, binning.high
        self.ranges: Mapping[str, Binning] = {} if ranges is None else ranges

    @property
    def edges(self) -> Array:
        return self.binning.edges

    @property
    def inputs(self) -> tuple[Node, ...]:
        return ()


class Category(Node):
    """A `RooCategory`. `states` gives each label's index, in the order of their definition. `index` is the current."""

    def __init__(
        self,
        name: str,
        states: dict[str, int],
        index: int,
        *,
        is_constant: bool = False,
        members: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(name, "RooCategory", members)
        self.states, self.index, self.is_constant = states, index, is_constant

    @property
    def inputs(self) -> tuple[Node, ...]:
        return ()


class Dataset(ABC):
    """Rows with weights: the events of a `RooDataSet`, or the bins of a `RooDataHist`.

    A histogram has a row at the centre of every bin of its `variables`, with the last of them changing fastest.
    """

    name: str
    is_binned: bool

    @property
    @abstractmethod
    def variables(self) -> tuple[Variable | Category, ...]:
        """The observables, without the weight. They are the dataset's own copies, with its own ranges and bins."""

    @property
    @abstractmethod
    def weights(self) -> Array: ...

    @property
    def squared_errors(self) -> Array:
        """The sum of squared weights in each row."""
        with np.errstate(over="ignore"):
            return self.weights if self.is_binned else self.weights * self.weights

    @property
    def columns(self) -> dict[str, Array]:
        """Each observable's value in each row. That of a category is its index."""
        axes = [
            (axis.edges[:-1] + axis.edges[1:]) / 2 if isinstance(axis, Variable) else list(axis.states.values())
            for axis in self.variables
        ]
        return {axis.name: column for axis, column in zip(self.variables, self._on_rows(axes), strict=True)}

    @property
    def volumes(self) -> Array:
        """The size of each bin of a histogram."""
        axes = [
            np.diff(axis.edges) if isinstance(axis, Variable) else [1] * len(axis.states) for axis in self.variables
        ]
        return np.prod(self._on_rows(axes), axis=0)

    @property
    def global_observables(self) -> dict[str, float]:
        """The values of those that were stored with the data."""
        return {}

    def part(self, category: Category, label: str) -> Dataset:
        """Return the rows in one state of a category."""
        if category.name not in self.columns:
            raise InputError(f"the data {self.name} have no column {category.name}, which tells the channels apart.")
        own = next((v for v in self.variables if v.name == category.name and isinstance(v, Category)), category)
        rows = self.columns[category.name] == own.states.get(label, np.nan)
        variables = tuple(variable for variable in self.variables if variable.name != category.name)
        columns = None if self.is_binned else {v.name: self.columns[v.name][rows] for v in variables}
        return Rows(self.name, variables, self.weights[rows], columns)

    def _on_rows(self, axes: list[Any]) -> list[Array]:
        if not axes or np.prod([float(len(axis)) for axis in axes]) != len(self.weights):
            raise InputError(f"the histogram {self.name} has other bins than its observables. Make it again.")
        return [grid.ravel().astype(float) for grid in np.meshgrid(*axes, indexing="ij")]


class Rows(Dataset):
    """Data in memory: a histogram, or with `columns` a list of events."""

    def __init__(
        self,
        name: str,
        variables: tuple[Variable | Category, ...],
        weights: Array,
        columns: dict[str, Array] | None = None,
    ) -> None:
        self.name, self.is_binned = name, columns is None
        self._variables, self._weights, self._columns = variables, weights, columns

    @property
    def variables(self) -> tuple[Variable | Category, ...]:
        return self._variables

    @property
    def weights(self) -> Array:
        return self._weights

    @property
    def columns(self) -> dict[str, Array]:
        return super().columns if self._columns is None else self._columns


@dataclass(frozen=True)
class ModelConfig:
    """What a graph's nodes are to a measurement, by name. `data` is empty where the file leaves that open."""

    name: str
    pdf: str
    pois: tuple[str, ...] = ()
    global_observables: tuple[str, ...] = ()
    conditional_observables: tuple[str, ...] = ()
    external_constraints: tuple[str, ...] = ()
    data: str = ""


@dataclass(frozen=True, eq=False)
class Graph:
    """One workspace or HS3 file, which messages call `where`.

    `main_data` names those of the `data` that are neither a template's histogram nor a part of others.
    """

    name: str
    where: str
    nodes: Mapping[str, Node]
    data: Mapping[str, Dataset]
    main_data: Iterable[str] = ()
    sets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    model_configs: Mapping[str, ModelConfig] = field(default_factory=dict)

    def node(self, name: str) -> Node:
        if name not in self.nodes:
            raise InputError(f"{self.where} has no pdf, function or variable {name}. {suggestion(name, self.nodes)}")
        return self.nodes[name]

    def dataset(self, name: str) -> Dataset:
        if name not in self.data:
            raise InputError(f"{self.where} has no data {name}. {suggestion(name, self.data)}")
        return self.data[name]


def walk(tops: Iterable[Node], below: Callable[[Node], Iterable[Node]] = lambda node: node.inputs) -> Iterator[Node]:
    """Yield `tops` and all that they are computed from, each once and after its inputs. A cycle is refused."""
    is_done: dict[Node, bool] = {}
    path: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(tops))]
    while path:
        node = next((node for node in path[-1][1] if not is_done.get(node)), None)
        if node is None:
            finished, _ = path.pop()
            if finished is not None:
                is_done[finished] = True
                yield finished
        elif node in is_done:
            raise InputError(f"{node} is computed from itself. Write the file again.")
        else:
            is_done[node] = False
            path.append((node, iter(below(node))))
