"""Backgrounds that are a user's formula, or a sum of functions: each term has a free number of events."""

from collections.abc import Mapping
from functools import lru_cache, reduce
from math import sqrt
from operator import add
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.model import expressions
from limitscan.model.curves.scoring import ascend, first_nodes, free_events, without_zeros
from limitscan.model.curves.standard import fitted_curve, is_linear
from limitscan.model.expressions import Node
from limitscan.model.formula import Expression, evaluate, parse
from limitscan.model.reproducible import log
from limitscan.model.rows import MOST_NODES, Rows, quadrature
from limitscan.model.spec import VARIABLE, Array, Formula, Function, Parameter

_NUDGE = 1e-6  # of a parameter's size, for slopes by differences
_TYPICAL, _MOST_TYPICAL = 3.0, 0.25  # a `step` moves the counts by so many standard deviations, or at most that share
_STEEPEST = 50.0  # a term that the data do not need would otherwise become a spike without end, in an outer bin


class Term(NamedTuple):
    """`scale` times a formula in `VARIABLE`. Parameters whose names end in @ are private to the channel."""

    name: str
    formula: Expression
    parameters: dict[str, Parameter]
    scale: float = 1.0

    def at(self, x: Array, changed: Mapping[str, Any] | None = None) -> Array:
        values = {name: parameter.init for name, parameter in self.parameters.items()} | dict(changed or {})
        return np.asarray(evaluate(self.formula, values | {VARIABLE: x}) + 0 * x, float)


class Sum(NamedTuple):
    function: Function
    terms: tuple[Term, ...]

    def at(self, x: Array) -> Array:
        return reduce(add, (term.scale * term.at(x) for term in self.terms))

    def integrals(self, low: Array, high: Array, nodes: int = MOST_NODES) -> Array:
        positions, weights = quadrature(low, high, nodes)
        return (self.at(positions) * weights).sum(axis=0)

    def on(self, rows: Rows, channel: str) -> tuple[Node, dict[str, Parameter]]:
        """Return the function in these rows, and its parameters."""
        total, parameters = expressions.constant(0.0), {}
        events = [term.scale * float((term.at(rows.nodes) * rows.weights * rows.shares).sum()) for term in self.terms]
        for term, count in zip(self.terms, events, strict=True):
            own = {name: name + channel * name.endswith("@") for name in term.parameters}
            names = {name: expressions.named(full) for name, full in own.items()}
            shape = rows.summed(expressions.from_formula(term.formula, {VARIABLE: rows.nodes, **names}))
            size = f"{term.name}_events@{channel}"
            total += shape * (expressions.named(size) / expressions.dot(shape, rows.shares))
            parameters[size] = Parameter(count, low=0.0, step=_TYPICAL * sqrt(sum(events)))
            parameters |= {full: term.parameters[name] for name, full in own.items()}
        return total, parameters


def _family(function: Function, low: float, high: float, slope: float) -> Term:
    """Return a named family as a polynomial in t, which is x or ln x scaled to run from -1 to 1."""
    names = [f"{function.name}_{k}@" for k in range(1, function.order + 1)]
    variable: Expression = VARIABLE
    if function.shape in ("power_law", "dijet"):
        variable, low, high = Formula("log", (VARIABLE,)), float(log(low)), float(log(high))
    t = parse("(v - middle) / half", {"v": variable, "middle": (low + high) / 2, "half": (high - low) / 2})
    total: Expression = 0.0
    for name in reversed(names[: len(names) - bool(function.sqrt_s)]):
        total = Formula("mul", (t, Formula("add", (name, total))))
    if function.sqrt_s and names:
        end = parse("p * log(1 - x / s)", {"p": names[-1], "x": VARIABLE, "s": function.sqrt_s})
        total = Formula("add", (total, end))
    formula = Formula("add", (1.0, total)) if is_linear(function) else Formula("exp", (total,))
    most = np.inf if is_linear(function) else _STEEPEST
    parameters = dict.fromkeys(names, Parameter(0.0, -most, most))
    parameters |= dict.fromkeys(names[:1], Parameter(min(max(slope, -most), most), -most, most))
    return Term(function.name, formula, parameters)


def _first_terms(function: Function, low: Array, high: Array, counts: Array, others: Array) -> list[Term]:
    """Families start with slopes around that of the counts: equal terms would stay equal."""
    parts, terms = function.parts or (function,), []
    for position, part in enumerate(parts):
        if part.formula:
            terms.append(Term(part.name, part.formula, dict(part.free)))
            continue
        slope = 0.0
        if not is_linear(part):
            simplest = Function("", "exponential" if part.shape == "exponential" else "power_law", 1)
            slope = float(fitted_curve(simplest, low, high, counts, others).coefficients[1])
            slope += (abs(slope) + 1) * (position / max(len(parts) - 1, 1) - 0.5)
        terms.append(_family(part, float(low[0]), float(high[-1]), slope))
    return terms


def _floating(term: Term) -> dict[str, Parameter]:
    return {name: parameter for name, parameter in term.parameters.items() if not parameter.fixed}


def _shares(term: Term, values: Array, positions: Array, weights: Array) -> tuple[Array, Array]:
    """Return the term's share in each cell, and its slopes with the shape (parameters, cells)."""
    nudges = _NUDGE * np.where(values == 0, 1 / np.abs(positions).max(), np.abs(values))
    tried = values[:, None] + np.eye(len(values), len(values) + 1, 1) * nudges[:, None]
    cells = term.at(positions[None], dict(zip(_floating(term), tried[..., None, None], strict=True)))
    cells = (cells * weights).sum(axis=1)
    cells = cells / cells.sum(axis=1, keepdims=True)
    return cells[0], (cells[1:] - cells[0]) / nudges[:, None]


def _settled(term: Term, events: float, values: Array, positions: Array, weights: Array) -> Term:
    """Return the term with these values, and with steps that suit its parameters."""
    shares, slopes = _shares(term, values, positions, weights)
    effects = np.sqrt(np.where(shares > 0, slopes * slopes / shares, 0).sum(axis=1)).tolist()
    change = min(_TYPICAL / sqrt(events), _MOST_TYPICAL)
    fitted = {
        name: replace(old, init=value, step=min(change / effect, old.high - old.low) if effect > 1e-8 else None)
        for (name, old), value, effect in zip(_floating(term).items(), values.tolist(), effects, strict=True)
    }
    term = term._replace(parameters=term.parameters | fitted)
    return term._replace(scale=events / float((term.at(positions) * weights).sum()))


@lru_cache(maxsize=32)  # the points of a scan mostly fit the same counts
@np.errstate(all="ignore")
def _fitted(function: Function, cells: bytes) -> Sum:
    low, high, counts, others = np.frombuffer(cells).reshape(4, -1)
    terms = _first_terms(function, low, high, counts, others)
    positions, weights = quadrature(low, high, max(first_nodes(len(low)), 2))
    for term in terms:
        density = term.at(positions)
        if (is_wrong := ~((density >= 0) & (density < np.inf))).any() or not density.any():
            raise InputError(
                f"at x = {positions.flat[is_wrong.argmax()]:g} the formula is {density.flat[is_wrong.argmax()]:g}, but "
                "it must be a positive number. Check it, and the values under `free`."
            )
    events = Parameter(free_events(counts, others) / len(terms), low=1e-6 * counts.sum())
    floating = [parameter for term in terms for parameter in (events, *_floating(term).values())]
    ends = np.cumsum([1 + len(_floating(term)) for term in terms])[:-1]

    def means(values: Array) -> tuple[Array, Array]:
        mean, columns = others, list[Array]()
        for term, own in zip(terms, np.split(values, ends), strict=True):
            shares, slopes = _shares(term, own[1:], positions, weights)
            mean, columns = mean + own[0] * shares, [*columns, shares, *(own[0] * slopes)]
        is_defined = np.isfinite(columns).all()
        return (mean + 1e-100 if is_defined else 0 * counts), np.array(columns).T

    values, least, most = np.array([(p.init, p.low, p.high) for p in floating]).T
    values = ascend(means, values, without_zeros(counts), least, most)
    own_values = zip(terms, np.split(values, ends), strict=True)
    return Sum(function, tuple(_settled(term, float(own[0]), own[1:], positions, weights) for term, own in own_values))


def fitted_sum(function: Function, low: Array, high: Array, counts: Array, others: Array | float = 0.0) -> Sum:
    """Return the function that, with `others` added, best describes the counts in the cells from `low` to `high`."""
    return _fitted(function, np.array([low, high, counts, others + 0 * low]).tobytes())
