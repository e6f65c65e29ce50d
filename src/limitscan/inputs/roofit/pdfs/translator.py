"""A graph's functions and pdfs as expressions in the parameters."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from limitscan.config.caps import MAX_GRAPH_DEPTH
from limitscan.errors import InputError
from limitscan.inputs.roofit.classes.catalogue import definition_of
from limitscan.inputs.roofit.classes.definition import Call
from limitscan.inputs.roofit.graph import Category, Node, Variable, walk
from limitscan.inputs.roofit.pdfs import quadrature
from limitscan.inputs.roofit.pdfs.features import features
from limitscan.inputs.roofit.pdfs.places import NOWHERE, OPAQUE, Places, traced
from limitscan.inputs.roofit.pdfs.quadrature import Accuracy, Integrand, Panels
from limitscan.inputs.roofit.pdfs.variables import parameter_of
from limitscan.model import expressions as ex
from limitscan.model import rows
from limitscan.model.expressions import Node as Expr
from limitscan.model.spec import Array, Discrete, Integers, Parameter

T = TypeVar("T")

_INTEGRAL = Accuracy(order=10, panels=2, core=(2.5, 6), growth=3, tolerance=1e-10, slack=100)
_IN_TWO = Accuracy(order=6, panels=2, core=(2, 5), growth=3, tolerance=1e-6, slack=10)
_CELLS = Accuracy(order=3, panels=1, core=(1, 2, 3, 4, 5), growth=1.5, tolerance=1e-6, slack=30, is_local=True)
_SLICES = 7  # values of the other observables, at which one observable's panels are tried


class _InNode(InputError):
    """A fault that already names its object."""


@contextmanager
def _in(node: Node) -> Iterator[None]:
    try:
        yield
    except _InNode:
        raise
    except InputError as error:
        raise _InNode(str(error) if str(error).startswith(str(node)) else f"{node}: {error}") from None


class Translator:
    """Translates nodes, in which the variables that are named as the `observables` have those ranges.

    `meanings` replace nodes by name. Any other variable becomes a number if it is constant, and else a parameter,
    which is added to `parameters`. Those must also hold every name that the meanings use.

    `over` names the observables over which pdfs are normalised. RooFit hands that set down in the same way.
    """

    def __init__(
        self, observables: Sequence[Variable], meanings: Mapping[str, Expr], parameters: dict[str, Parameter]
    ) -> None:
        self.observables = {observable.name: observable for observable in observables}
        self.everything = frozenset(self.observables)
        self._meanings, self.parameters = meanings, parameters
        self._dependence: dict[Node, frozenset[str]] = {}
        self._depth: dict[Node, int] = {}
        self._made: WeakKeyDictionary[Places, dict[tuple[str, Node, frozenset[str]], Expr]] = WeakKeyDictionary()
        self._kept: dict[Hashable, Any] = {}

    def dependence(self, node: Node) -> frozenset[str]:
        """Return the observables on which a node depends."""
        for part in walk([node], self._unseen_inputs) if node not in self._dependence else ():
            inputs = part.inputs
            own = self.everything & {part.name} if isinstance(part, Variable) else frozenset()
            self._dependence[part] = own.union(*(self._dependence[below] for below in inputs))
            self._depth[part] = 1 + max((self._depth[below] for below in inputs), default=0)
            if self._depth[part] > MAX_GRAPH_DEPTH:
                raise InputError(f"{part} is nested deeper than the limit of {MAX_GRAPH_DEPTH}. Merge some formulas.")
        return self._dependence[node]

    def _unseen_inputs(self, node: Node) -> Iterator[Node]:
        return (below for below in node.inputs if below not in self._dependence)

    def check_is_scalar(self, node: Node) -> None:
        if observables := self.dependence(node):
            raise InputError(f"{node} depends on the observable {min(observables)}, but it must be one number.")

    def scalar(self, node: Node) -> Expr:
        self.check_is_scalar(node)
        return self.of(node, NOWHERE)

    def of(self, node: Node, places: Places, over: frozenset[str] = frozenset()) -> Expr:
        """Return what RooFit's `getVal(over)` does: a function's value, or a pdf's density."""
        return self._remembered("density", node, places, over)

    def value(self, node: Node, places: Places, over: frozenset[str]) -> Expr:
        """Do the same, but leave out the division of this pdf by its integral."""
        return self._remembered("value", node, places, over)

    def integral(self, node: Node, places: Places, over: frozenset[str]) -> Expr:
        """Return the integral of `value` over those of the observables `over` on which it depends."""
        return self._remembered("integral", node, places, over)

    def volume(self, names: frozenset[str]) -> float:
        return float(np.prod([self.observables[name].high - self.observables[name].low for name in sorted(names)]))

    def events(self, pdf: Node) -> Expr | None:
        """Return the number of events that a pdf expects, if it is extended."""
        with _in(pdf):
            count = definition_of(pdf).events
            return count and count(Call(pdf, self, NOWHERE, self.everything))

    def in_cells(self, node: Node, name: str, edges: Array) -> Expr:
        """Return the integrals of `value` between the ascending `edges` of the one observable on which it depends."""
        if self.dependence(node) - {name}:
            raise InputError(f"{node} is integrated over bins or a named range, which needs a single observable.")
        cuts, _ = self.panels(node, name, _CELLS, edges)
        x, weights = rows.quadrature(cuts[:-1], cuts[1:], _CELLS.order)
        values = self.value(node, Places({name: ex.constant(x)}), frozenset({name})) * weights.ravel()
        cell = edges.searchsorted((cuts[:-1] + cuts[1:]) / 2) - 1
        return ex.linear(values, cell, np.arange(x.size).reshape(x.shape), 1.0, len(edges) - 1)

    def panels(self, node: Node, name: str, accuracy: Accuracy, edges: Array) -> Panels:
        """Return panels that divide `edges`, and resolve a pdf along one observable."""
        others = self.everything - {name} & self.dependence(node)
        slices = [np.linspace(*self.range(other), 2 * _SLICES + 1)[1::2] for other in sorted(others)]
        grid = Places({other: ex.constant(x) for other, x in zip(sorted(others), slices, strict=True)})

        def summed(x: Expr, _: Integers) -> Expr:
            row, column = np.indices((x.size, grid.size))
            values = self.value(node, grid.taken(column, **{name: ex.take(x, row)}), self.everything)
            return ex.linear(values + np.zeros(row.size), row, row * grid.size + column, 1.0, x.size)

        def find() -> Panels:
            trace = self.value(node, self._symbols(), self.everything)
            integrand = Integrand(summed, edges[0], edges[-1], features(trace, traced(name)), self.parameters)
            with _in(node):
                return quadrature.panels(integrand, accuracy, edges)

        return self.once((node, name, accuracy, edges.tobytes()), find)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def choice(self, category: Category, options: Sequence[Callable[[], Expr]], discrete: Discrete) -> Expr:
        """Return the option at a category's index. One that is not constant becomes a discrete parameter."""
        meaning = self._meanings.get(category.name, ex.constant(category.index) if category.is_constant else None)
        index = category.index if meaning is None or meaning.value is None else int(meaning.value.item())
        if not 0 <= index < len(options):
            raise InputError(f"{category.name} is {index}, but there are {len(options)} choices. Set its index.")
        if meaning is not None and meaning.value is not None:
            return options[index]()
        name = category.name if meaning is None else str(meaning.step)
        self.parameters.setdefault(name, Parameter(float(index), constraint=discrete))
        return ex.choose(name, [option() for option in options])

    def _remembered(self, what: str, node: Node, places: Places, over: frozenset[str]) -> Expr:
        names = self.dependence(node)
        over &= names
        fewer, source = places.only(names - over if what == "integral" else names)
        made = self._made.setdefault(fewer, {})
        if (what, node, over) not in made:
            make = {"density": self._density, "value": self._value, "integral": self._integral}[what]
            with _in(node):
                made[what, node, over] = make(node, fewer, over)
        return made[what, node, over] if source is None else ex.take(made[what, node, over], source)

    def _density(self, node: Node, places: Places, over: frozenset[str]) -> Expr:
        value = self.value(node, places, over)
        is_pdf = over and not isinstance(node, Variable) and definition_of(node).is_pdf
        return value / self.integral(node, places, over) if is_pdf else value

    def _value(self, node: Node, places: Places, over: frozenset[str]) -> Expr:
        if isinstance(node, Variable) and node.name in self.observables:
            if node.name not in places.columns:
                raise InputError("this observable stands where a number is needed. Use a parameter there.")
            return places.columns[node.name]
        if node.name in self._meanings and node.kind != "RooConstVar":
            return self._meanings[node.name]
        if isinstance(node, Variable):
            parameter = parameter_of(node)
            if parameter.fixed:
                return ex.constant(node.value)
            self.parameters.setdefault(node.name, parameter)
            return ex.named(node.name)
        if isinstance(node, Category):
            return ex.constant(node.index)
        return definition_of(node).value(Call(node, self, places, over))

    def _integral(self, node: Node, places: Places, over: frozenset[str]) -> Expr:
        if not over:
            return self.value(node, places, over)
        for name in over:
            self.range(name)
        closed = None if isinstance(node, Variable) else definition_of(node).integral
        result = closed and closed(Call(node, self, places, over))
        if result is not None:
            return result
        return OPAQUE if places.is_traced else self._by_quadrature(node, places, over, sorted(over))

    def _by_quadrature(self, node: Node, places: Places, over: frozenset[str], names: list[str]) -> Expr:
        """Return the integral over the first of `names` of the integral over the rest."""
        name, *rest = names

        def at(x: Expr, row: Integers) -> Expr:
            inner = places.taken(row, **{name: x})
            return self._by_quadrature(node, inner, over, rest) if rest else self.value(node, inner, over)

        trace = self.value(node, Places({**places.columns, **{each: traced(each) for each in names}}), over)
        found = features(trace, traced(name))
        integrand = Integrand(at, *self.range(name), found, self.parameters, places.size)
        is_plain = len(self.dependence(node)) == 1
        may_move = not rest and OPAQUE not in ex.in_order(trace)
        return quadrature.integral(integrand, _INTEGRAL if is_plain else _IN_TWO, may_move=may_move)

    def _symbols(self) -> Places:
        return Places({name: traced(name) for name in self.observables})

    def range(self, name: str) -> tuple[float, float]:
        low, high = self.observables[name].low, self.observables[name].high
        if not -inf < low < high < inf:
            raise InputError(f"the observable {name} goes from {low:g} to {high:g}. Give it a finite range.")
        return low, high
