"""Sums and products of a graph's functions, multiplied out into terms that are nearly samples.

What has the form of a sample's `scales`, `factors` or `log_factors` becomes those, and any other number a formula.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np
from msgspec.structs import replace

from limitscan.config.caps import MAX_GRAPH_DEPTH, MAX_PARAMETERS
from limitscan.errors import InputError
from limitscan.inputs.roofit.graph import Node, Variable
from limitscan.inputs.roofit.pdfs.translator import Translator
from limitscan.inputs.roofit.pdfs.variables import parameter_of
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.reproducible import exp
from limitscan.model.spec import MU, Array, Factors, Formula, Parameter, Sample

Variation = tuple[str, float, float]  # a parameter, and the factors at +1 and -1

# Functions of the observables that are constant within bins. They may hold thousands of nodes, which are not walked.
STEPS = (
    "RooHistFunc", "PiecewiseInterpolation", "ParamHistFunc", "RooBinWidthFunction",
    "CMSHistFunc", "CMSHistErrorPropagator", "CMSHistSum",
)  # fmt: skip
_MOST_MULTIPLIED_OUT = 8
_SYMMETRIC = 1e-12


@dataclass(frozen=True)
class Term:
    """A product. `shapes` are its factors that depend on the observables."""

    size: float = 1.0
    scales: tuple[str, ...] = ()
    factors: tuple[Variation, ...] = ()
    log_factors: tuple[Variation, ...] = ()
    shapes: tuple[Node, ...] = ()

    def __mul__(self, other: Term) -> Term:
        parts = [getattr(self, name) + getattr(other, name) for name in ("scales", "factors", "log_factors", "shapes")]
        if sum(map(len, parts)) > MAX_PARAMETERS:
            raise InputError(f"a product has more than the limit of {MAX_PARAMETERS:,} factors.")
        return Term(self.size * other.size, *parts)

    def on(self, sample: Sample) -> Sample:
        """Return a sample with this term's parameters. Its yields must hold `size` already."""
        return replace(sample, scales=self.scales, factors=_joined(self.factors), log_factors=_joined(self.log_factors))


def _joined(variations: Sequence[Variation]) -> Factors | None:
    acting = [(name, up, down) for name, up, down in variations if (up, down) != (1, 1)]
    if not acting:
        return None
    names, ups, downs = zip(*acting, strict=True)
    return Factors(names, np.array(ups), np.array(downs))


def times(first: Sequence[Term], second: Sequence[Term]) -> list[Term]:
    return [a * b for a in first for b in second]


def proportional(expression: Expr) -> tuple[str, float] | None:
    """Return the name and the number, if an expression is their product."""
    size = 1.0
    while not isinstance(expression.step, str):
        numbers = [part.value for part in expression.arguments if part.value is not None]
        if expression.step.operation != "mul" or len(numbers) != 1:
            return None
        size *= numbers[0].item()
        expression = next(part for part in expression.arguments if part.value is None)
    return expression.step, size


def summands(expression: Expr) -> list[Expr]:
    """Return the terms of a nested sum. One that occurs again is left whole, so the list cannot grow without bound."""
    found, pending, seen = list[Expr](), [expression], set[Expr]()
    while pending:
        term = pending.pop()
        if isinstance(term.step, str) or term.step.operation != "add" or term in seen:
            found.append(term)
        else:
            seen.add(term)
            pending += term.arguments[::-1]
    return found


def _is_same(first: Expr, second: Expr) -> bool:
    """Return whether two expressions have one form, and numbers that differ by rounding at most."""
    if first.value is not None and second.value is not None:
        return bool(np.allclose(first.value, second.value, rtol=0, atol=_SYMMETRIC))
    return first.step == second.step and all(map(_is_same, first.arguments, second.arguments))


def _log_factors(expression: Expr) -> tuple[Variation, ...]:
    """Return the asymmetric lnN of an expression that is their product written out, as in an exported HS3 file.

    A fit looks for second minima at their bends, which it cannot see in a formula.
    """
    if isinstance(expression.step, str) or expression.step.operation != "exp":
        return ()
    found = []
    for term in summands(expression.arguments[0]):
        x = next(iter(term.arguments), term)
        if not isinstance(x.step, str) or x.step == MU:
            return ()
        up, down = (ex.from_program(ex.program(term), {x.step: end}).value for end in (1.0, -1.0))
        if up is None or down is None or not _is_same(ex.log_factor(x, down, up), term):
            return ()
        found.append((x.step, exp(up).item(), exp(down).item()))
    return tuple(found)


class Scope:
    """The parameters and formulas of a model, which grow as its nodes are translated.

    A constant becomes a number unless it is `declared` in the config, which may also give it another value.
    `numbers` are the values of the variables that are measured, and so no parameters.
    """

    def __init__(
        self,
        nodes: Mapping[str, Node],
        poi: str | None,
        numbers: Mapping[str, float],
        declared: Mapping[str, float | None],
    ) -> None:
        self.parameters: dict[str, Parameter] = {}
        self.formulas: dict[str, Formula] = {}
        self.pdfs: dict[Node, None] = {}  # those that were translated as a whole
        self.meanings = {name: ex.constant(value) for name, value in numbers.items()} | (
            {poi: ex.named(MU)} if poi else {}
        )
        for name, value in declared.items():
            if name != poi and isinstance(variable := nodes.get(name), Variable):
                own = Parameter(variable.value, variable.low, variable.high, fixed=True)
                own = own if variable.is_constant else parameter_of(variable)
                self.parameters[name] = own if value is None else replace(own, init=value)
                self.meanings[name] = ex.named(name)
        self.scalars = self.translator(())

    def translator(self, observables: Sequence[Variable]) -> Translator:
        return Translator(observables, self.meanings, self.parameters)

    def name_of(self, expression: Expr, wish: str) -> str:
        """Return the name of a parameter, or of a new formula."""
        if isinstance(expression.step, str):
            return expression.step
        formula, name, number = ex.formula(expression), wish, 1
        while name in self.parameters or self.formulas.setdefault(name, formula) != formula:
            number += 1
            name = f"{wish}#{number}"
        return name

    def shift(self, node: Node) -> tuple[str, float]:
        """Return the parameter of an interpolation as a name and its multiple. A constant one keeps its name too."""
        expression = self.scalars.scalar(node)
        if expression.value is not None and isinstance(node, Variable) and node.name not in self.meanings:
            self.parameters.setdefault(node.name, parameter_of(node))
            return node.name, 1.0
        return proportional(expression) or (self.name_of(expression, node.name), 1.0)

    def number(self, node: Node) -> float | None:
        value = self.scalars.scalar(node).value
        return None if value is None else value.item()

    def split(self, expression: Expr, name: str, depth: int = 0) -> list[Term]:
        """Return a scalar as terms, with μ taken out of it as far as its sums and products allow."""
        if expression.value is not None:
            return [Term(expression.value.item())]
        if variations := _log_factors(expression):
            return [Term(log_factors=variations)]
        operation = "" if isinstance(expression.step, str) else expression.step.operation
        if operation in ("add", "sub", "mul", "div") and depth < MAX_GRAPH_DEPTH and MU in ex.program(expression).names:
            left, right = expression.arguments
            first = self.split(left, name, depth + 1)
            if operation == "div":
                return times(first, [Term(scales=(self.name_of(1 / right, name),))])
            second = self.split(right, name, depth + 1)
            second = times(second, [Term(-1.0)]) if operation == "sub" else second
            if len(terms := times(first, second) if operation == "mul" else first + second) <= _MOST_MULTIPLIED_OUT:
                return terms
        name, size = proportional(expression) or (self.name_of(expression, name), 1.0)
        return [Term(size, (name,))]


class Expander:
    """Multiplies out the functions of one channel."""

    def __init__(self, scope: Scope, translator: Translator) -> None:
        self.scope, self.translator = scope, translator
        self._terms: dict[Node, list[Term]] = {}

    def terms(self, node: Node, depth: int = 0) -> list[Term]:
        if depth > MAX_GRAPH_DEPTH:
            raise InputError(f"{node} is nested deeper than the limit of {MAX_GRAPH_DEPTH}.")
        if node not in self._terms:
            self._terms[node] = self._known(node, depth + 1) or self._whole(node)
        return self._terms[node]

    def single(self, node: Node) -> Term:
        """Return a function as one term."""
        terms = self.terms(node)
        if len(terms) == 1:
            return terms[0]
        return Term(scales=(self.scope.name_of(self.translator.scalar(node), node.name),))

    def _whole(self, node: Node) -> list[Term]:
        if node.kind in STEPS or self.translator.dependence(node):
            return [Term(shapes=(node,))]
        return self.scope.split(self.translator.scalar(node), node.name)

    def _known(self, node: Node, depth: int) -> list[Term] | None:
        match node.kind:
            case "RooProduct" if not node.links("_compCSet", ()):
                return self._product([Term()], node.links("_compRSet"), depth)
            case "RooAddition":
                terms = [term for part in node.links("_set") for term in self.terms(part, depth)]
                return terms if len(terms) <= MAX_PARAMETERS else None
            case "ProcessNormalization":
                return self._product([self._normalisation(node)], node.links("otherFactorList_", ()), depth)
            case "AsymPow":
                down, up = (self.scope.number(node.link(member)) for member in ("kappaLow_", "kappaHigh_"))
                return [Term(log_factors=(self._variation(node.link("theta_"), up, down),))] if up and down else None
            case "RooStats::HistFactory::FlexibleInterpVar":
                return self._flexible(node)
        return None

    def _product(self, start: list[Term], factors: Sequence[Node], depth: int) -> list[Term]:
        """A factor that is a sum is multiplied out only if μ or a shape is in it."""
        parts = [self.terms(factor, depth) for factor in factors]
        for position, terms in enumerate(parts):
            is_plain = not any(term.shapes or MU in term.scales for term in terms)
            if len(terms) > 1 and (is_plain or prod(map(len, parts)) > max(len(terms), _MOST_MULTIPLIED_OUT)):
                parts[position] = self._whole(factors[position])
        if prod(map(len, parts)) > MAX_PARAMETERS:
            raise InputError(f"a product of sums has more than the limit of {MAX_PARAMETERS:,} terms.")
        return reduce(times, parts, start)

    def _variation(self, node: Node, up: float, down: float) -> Variation:
        if not 0 < min(up, down) <= max(up, down) < np.inf:
            raise InputError(f"{node.name} has the factors {down:g} and {up:g}, but both must be above 0.")
        name, multiple = self.scope.shift(node)
        return name if multiple == 1 else self.scope.name_of(self.translator.scalar(node), node.name), up, down

    def _normalisation(self, node: Node) -> Term:
        logs = [(size, -size) for size in node.array("logKappa_").tolist()]
        logs += [(pair.number("second"), pair.number("first")) for pair in node.links("logAsymmKappa_", ())]
        shifts = node.links("thetaList_") + node.links("asymmThetaList_", ())
        if len(shifts) != len(logs):
            raise InputError(f"{node} does not have a factor for each parameter. Make it again.")
        factors: Array = exp(np.reshape(logs, (-1, 2)))
        variations = (self._variation(x, *pair) for x, pair in zip(shifts, factors.tolist(), strict=True))
        return Term(node.number("nominalValue_"), log_factors=tuple(variations))

    def _flexible(self, node: Node) -> list[Term] | None:
        """Its code 4 is that of `factors`. Its code 1 is that of `log_factors` where the two sides agree."""
        shifts, nominal, codes = node.links("_paramList"), node.number("_nominal"), node.array("_interpCode")
        ups, downs = node.array("_high"), node.array("_low")
        if not len(shifts) == len(codes) == len(ups) == len(downs) or node.number("_interpBoundary", 1) != 1:
            return None
        if not nominal > 0 or not (np.minimum(ups, downs) > 0).all():
            return None
        ups, downs = ups / nominal, downs / nominal
        is_smooth = np.isin(codes, (4, 5))
        if not (is_smooth | ((codes == 1) & (np.abs(ups * downs - 1) < _SYMMETRIC))).all():
            return None
        variations = list(map(self._variation, shifts, ups.tolist(), downs.tolist()))
        factors, logs = (tuple(v for v, own in zip(variations, is_smooth, strict=True) if own == k) for k in (1, 0))
        return [Term(nominal, factors=factors, log_factors=logs)]
