"""Expressions as HS3's functions.

HS3 has no vectors, only functions of a channel's observable. So an expression is written for a list of its elements,
one for each bin: a constant becomes a histogram, and a sum over elements is written out term by term.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from typing import Any, NamedTuple, get_args

import numpy as np

from limitscan.errors import InputError
from limitscan.model.expressions import Node as Expr
from limitscan.model.expressions import constant, from_formula, in_order, named, operate, product
from limitscan.model.programs import matrix_of
from limitscan.model.spec import MU, Array, Integers, Model, Operation
from limitscan.outputs.documents.histfactory.workspace import Json, unused

# ROOT compiles each function, and takes long over a long one.
_MOST_OPERATIONS, _LONGEST_TEXT, _MOST_BRACKETS, _MOST_TERMS = 300_000, 600, 16, 8
_FORMS = {
    "sub": "({} - {})", "mul": "({} * {})", "div": "({} / {})", "only_if": "({1} != 0.0 ? {0} : 0.0)",
    "less": "({} < {} ? 1.0 : 0.0)", "at_most": "({} <= {} ? 1.0 : 0.0)", "equal": "({} == {} ? 1.0 : 0.0)",
}  # fmt: skip
_WRITTEN = "<in the file>"
_FIRST = np.zeros(1, np.intp)


def axis(name: str, n_bins: int) -> Json:
    return {"name": name, "min": 0.0, "max": float(n_bins), "nbins": n_bins}


class _Item:
    """A name or number, or an operation on other items."""

    __slots__ = ("arguments", "operation")

    def __init__(self, operation: str, arguments: Sequence["_Item"] = ()) -> None:
        self.operation, self.arguments = operation, tuple(arguments)


class _Wanted(NamedTuple):
    """Some elements of an expression: one, or one for each bin."""

    node: Expr
    rows: Integers

    @property
    def key(self) -> Hashable:
        return self.node, self.rows.tobytes()


def _wanted(node: Expr, rows: Any) -> _Wanted:
    rows = np.ravel(rows).astype(np.intp)
    return _Wanted(node, _FIRST if node.size == 1 else rows[:1] if (rows == rows[0]).all() else rows)


class Functions:
    """The `written` functions of a model, and the names of all that they and its distributions use."""

    def __init__(self, model: Model) -> None:
        self.model, self.written = model, list[Json]()
        self.parameters: dict[str, str] = {}  # those in use, with their names in the file
        self._taken = set(get_args(Operation))
        self._scalars: dict[str, str] = {}
        self._histograms: dict[Hashable, str] = {}
        self._operations = 0
        self._wishes = {name: self.new_name("mu" if name == MU else name) for name in (MU, *model.parameters)}

    def new_name(self, wish: str) -> str:
        """Return an unused name that may stand in a formula."""
        name = re.sub(r"\W", "_", wish, flags=re.ASCII).strip("_")
        return unused(name if name[:1].isalpha() else f"p_{name}", self._taken)

    def add(self, wish: str, kind: str, **keys: Any) -> str:
        self.written.append({"name": self.new_name(wish), "type": kind, **keys})
        return self.written[-1]["name"]

    def histogram(self, values: Array, observable: Json) -> str:
        key = observable["name"], values.tobytes()
        if key not in self._histograms:
            data = {"axes": [observable], "contents": values.tolist()}
            self._histograms[key] = self.add(
                f"{observable['name']}_table{len(self._histograms)}", "histogram", data=data
            )
        return self._histograms[key]

    def steps(self, wish: str, names: Sequence[str | float], observable: Json) -> str:
        """Return the function that is one of `names` in each bin."""
        return self.add(wish, "step", variables=[observable["name"]], axes=[observable], parameters=list(names))

    def scalar(self, name: str) -> str:
        """Return the name in the file of a parameter or a formula of the model."""
        if (formula := self.model.formula(name)) is None:
            return self.parameters.setdefault(name, self._wishes[name])
        if name not in self._scalars:
            self._scalars[name] = self.function(name, from_formula(formula))
        return self._scalars[name]

    def in_file(self, names: Sequence[str]) -> Expr:
        """Return the product of some things that are written already."""
        return product(named(_WRITTEN + name) for name in names)

    def function(self, wish: str, node: Expr, observable: Json | None = None, row: int | None = None) -> str:
        """Return the name of a function that is an expression: its element in each bin, or in one `row`."""
        top = self._items(_wanted(node, np.arange(node.size) if row is None else row), observable or {})
        order = list(in_order(top, lambda item: item.arguments))  # type: ignore[arg-type]
        return _Texts(self, wish, order, observable or {}).name(top)  # type: ignore[arg-type]

    def _items(self, top: _Wanted, observable: Json) -> _Item:
        made: dict[Hashable, _Item] = {}
        path = [(top, *self._parts(top, observable))]
        while path:
            wanted, parts, pending, join = path[-1]
            if (part := next((part for part in pending if part.key not in made), None)) is not None:
                path.append((part, *self._parts(part, observable)))
            else:
                made[wanted.key] = join([made[part.key] for part in parts])
                path.pop()
        return made[top.key]

    def _parts(self, wanted: _Wanted, observable: Json) -> tuple[list[_Wanted], Any, Callable[[list[_Item]], _Item]]:
        """Return what some elements are made of, and how."""
        parts, join = self._recipe(*wanted, observable)
        self._operations += len(parts)
        if self._operations > _MOST_OPERATIONS:
            raise InputError(f"its integrals, written out as sums, take over {_MOST_OPERATIONS:,} operations.")
        return parts, iter(parts), join

    def _recipe(self, node: Expr, rows: Integers, observable: Json) -> tuple[list[_Wanted], Callable[..., _Item]]:
        step, arguments = node.step, node.arguments
        if isinstance(step, str):
            return [], lambda _: _Item(step.removeprefix(_WRITTEN) if step.startswith(_WRITTEN) else self.scalar(step))
        if node.value is not None:
            return [], lambda _: _Item(self._numbers(node.value[rows], observable))
        match step.operation:
            case "dot":
                kept = [k for k in range(max(a.size for a in arguments)) if all(_may_count(a, k) for a in arguments)]
                return [_wanted(argument, k) for k in kept for argument in arguments], _sum_of_products
            case "linear":
                return _sparse_terms(node, rows), _sum_of_products
            case "convolve":
                long, short = arguments
                pairs = ((_wanted(short, k), _wanted(long, rows + short.size - 1 - k)) for k in range(short.size))
                return [part for pair in pairs for part in pair], _sum_of_products
            case "stack":
                return _stacked(node, rows)
            case "piecewise":
                return [_wanted(_piece_by_piece(*arguments), rows)], lambda items: items[0]
            case "choose":
                index = self.model.parameters[str(arguments[0].step)]
                if not index.fixed:
                    raise InputError(f"{arguments[0].step} chooses among functions, and HS3 has no discrete profiling.")
                return [_wanted(arguments[1 + int(index.init)], rows)], lambda items: items[0]
            case "faddeeva":
                raise InputError("HS3's formulas have no Voigt profile.")
        return [_wanted(argument, rows) for argument in arguments], lambda items: _Item(step.operation, items)

    def _numbers(self, values: Array, observable: Json) -> str:
        if np.isnan(values).any():
            raise InputError("it is undefined in a bin, and JSON has no such number.")
        values = np.clip(values, -1e308, 1e308)
        if (values != values[0]).any():
            return self.histogram(values, observable)
        return repr(values[0].item()) if values[0] >= 0 else f"({values[0].item()!r})"


def _may_count(node: Expr, k: int) -> bool:
    return node.value is None or node.value[k % node.size] != 0


def _sum_of_products(items: list[_Item]) -> _Item:
    products = [
        b if a.operation == "1.0" else _Item("mul", (a, b)) for a, b in zip(items[::2], items[1::2], strict=True)
    ]
    return _Item("add", products) if products else _Item("0.0")


def _sparse_terms(node: Expr, rows: Integers) -> list[_Wanted]:
    """Return the weights and elements of the first entry in each row of a matrix, those of the second, and so on."""
    assert not isinstance(node.step, str)
    row, column, weight = matrix_of(node.step)
    first, end = row.searchsorted(rows), row.searchsorted(rows, side="right")
    terms = []
    for k in range((end - first).max()):
        is_there = first + k < end
        entries = np.where(is_there, first + k, (first + k)[is_there][0])
        weights = constant(weight[entries] * is_there)
        terms += [_wanted(weights, np.arange(len(rows))), _wanted(node.arguments[0], column[entries])]
    return terms


def _piece_by_piece(x: Expr, knots: Expr, coefficients: Expr) -> Expr:
    assert knots.value is not None and coefficients.value is not None
    total, last = constant(0.0), knots.size - 1
    for k, (knot, row) in enumerate(zip(knots.value, coefficients.value.reshape(knots.size, -1), strict=True)):
        polynomial = reduce(lambda inner, term: inner * (x - knot) + term, row[-2::-1], constant(row[-1]))
        is_inside = (x >= knot if k else 1.0) * (x < knots.value[k + 1] if k < last else 1.0)
        total = total + operate("only_if", polynomial, is_inside)
    return total


def _stacked(node: Expr, rows: Integers) -> tuple[list[_Wanted], Callable[..., _Item]]:
    starts = np.cumsum([0, *(argument.size for argument in node.arguments)])
    which = starts.searchsorted(rows, side="right") - 1
    inner = rows - starts[which]
    if len(used := np.unique(which)) == 1:
        return [_wanted(node.arguments[used[0]], inner)], lambda items: items[0]
    if len(used) > _MOST_TERMS or len(used) == len(np.unique(rows)):
        return [_wanted(node.arguments[k], row) for k, row in zip(which, inner, strict=True)], lambda items: _Item(
            "step", items
        )
    terms = []
    for k in used:
        own = np.where(which == k, inner, inner[which == k][0])
        terms += [_wanted(constant(which == k), np.arange(len(rows))), _wanted(node.arguments[k], own)]
    return terms, _sum_of_products


class _Texts:
    """Writes items as formulas. One that is used twice, or has grown long, becomes a function of its own."""

    def __init__(self, functions: Functions, wish: str, order: Sequence[_Item], observable: Json) -> None:
        self._functions, self._wish, self._observable = functions, wish, observable
        self._terms: dict[_Item, list[str]] = {}  # a sum stays a list, so that a chain of sums is one
        uses = Counter(argument for item in order for argument in item.arguments)
        for item in order:
            self._terms[item] = self._terms_of(item)
            if item.arguments and uses[item] > 1:
                self._terms[item] = [self.name(item)]

    def name(self, item: _Item) -> str:
        return self._named(self._text(item))

    def _named(self, text: str) -> str:
        wish = f"{self._wish}_{len(self._functions.written)}"
        return text if text.isidentifier() else self._functions.add(wish, "generic_function", expression=text)

    def _text(self, item: _Item) -> str:
        terms = self._terms[item]
        while len(terms) > _MOST_TERMS:
            terms = [self._named(" + ".join(terms[k : k + _MOST_TERMS])) for k in range(0, len(terms), _MOST_TERMS)]
        text = terms[0] if len(terms) == 1 else f"({' + '.join(terms)})"
        return self._named(text) if len(text) > _LONGEST_TEXT or text.count("(") > _MOST_BRACKETS else text

    def _terms_of(self, item: _Item) -> list[str]:
        if not item.arguments:
            return [item.operation]
        if item.operation == "add":
            return [term for argument in item.arguments for term in self._terms[argument]]
        if item.operation == "step":
            return [self._functions.steps(self._wish, list(map(self.name, item.arguments)), self._observable)]
        texts = list(map(self._text, item.arguments))
        form = _FORMS.get(item.operation)
        return [form.format(*texts) if form else f"{item.operation}({', '.join(texts)})"]
