"""Where a function has steps, kinks and peaks, read from the form of its expression.

A quadrature cuts its panels there. The places are expressions too, so the cuts follow the parameters in a fit.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product, zip_longest
from operator import is_
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from limitscan.inputs.roofit.pdfs.places import is_symbol
from limitscan.model.expressions import Node as Expr
from limitscan.model.expressions import constant, exp, in_order, sqrt
from limitscan.model.spec import Array

Polynomial: TypeAlias = tuple[Expr, ...]  # the coefficients of 1, x and x²
_ONE, _ZERO = constant(1.0), constant(0.0)
_COMPARISONS = ("less", "at_most", "min", "max")
_TURNING_ON = ("exp", "erf", "erfc", "tanh", "atan")
_MOST_FORMS = 4
_NARROWEST_RESONANCE = 1e-3  # of its mass, where its width cannot be read


class Feature(NamedTuple):
    """A peak or turn-on of some `width`, or else steps or kinks at `position` + `width` * `knots`."""

    kind: Literal["peak", "step", "kink"]
    position: Expr
    width: Expr = _ONE
    knots: Array = np.zeros(1)


def features(expression: Expr, x: Expr) -> list[Feature]:
    """Return the features of an expression in the symbol `x`. Those that involve another symbol are left out."""
    nodes = list(in_order(expression))
    forms, found = _in_terms_of(nodes, lambda node: node.step == x.step)
    # A peak in u = ln(ax + b), as of a log-normal, is a peak in x too.
    for u in (node for node in nodes if not isinstance(node.step, str) and node.step.operation == "log"):
        for b, a in (form for form in forms[u.arguments[0]] if len(form) == 2):
            peaks = (peak for peak in _in_terms_of(nodes, partial(is_, u))[1] if peak.kind == "peak")
            found += [Feature("peak", (exp(p.position) - b) / a, p.width * exp(p.position) / a) for p in peaks]
    return found


def _in_terms_of(
    nodes: list[Expr], is_variable: Callable[[Expr], bool]
) -> tuple[dict[Expr, list[Polynomial]], list[Feature]]:
    """Return each node as a polynomial in a variable, if it is one, and the features. abs and max have two forms."""
    forms: dict[Expr, list[Polynomial]] = {}
    found: list[Feature] = []
    for node in nodes:
        arguments = [forms[argument] for argument in node.arguments]
        if is_variable(node) or is_symbol(node):
            forms[node] = [(_ZERO, _ONE)] if is_variable(node) else []
        elif isinstance(node.step, str) or all(len(each) == 1 and len(each[0]) == 1 for each in arguments):
            forms[node] = [(node,)]
        else:
            choices = list(product(*arguments))[:_MOST_FORMS]
            forms[node] = [form for choice in choices for form in _forms(node.step.operation, *choice)]
            found += [feature for choice in choices for feature in _features(node, node.step.operation, *choice)]
            if node.step.operation == "div":
                found += [feature for form in arguments[1] for feature in _vertex(form)]
            elif node.step.operation == "only_if":  # which may be one case of an exponent
                found += [_bell(form) for form in arguments[0] if len(form) == 3]
    return forms, found


def _scaled(polynomial: Polynomial, factor: Expr | float) -> Polynomial:
    return tuple(term if term is _ZERO else term * factor for term in polynomial)


def _sum(first: Polynomial, second: Polynomial) -> Polynomial:
    return tuple(a if b is _ZERO else a + b for a, b in zip_longest(first, second, fillvalue=_ZERO))


def _forms(operation: str, first: Polynomial, second: Polynomial = (), *_: Polynomial) -> Iterator[Polynomial]:
    if operation in ("add", "sub"):
        yield _sum(first, second if operation == "add" else _scaled(second, -1.0))
    elif operation == "abs":
        yield from (first, _scaled(first, -1.0))
    elif operation in ("min", "max"):
        yield from (first, second)
    elif operation == "div" and len(second) == 1:
        yield _scaled(first, 1 / second[0])
    elif operation == "mul" and len(first) + len(second) <= 4:
        total: Polynomial = ()
        for power, term in enumerate(first):
            total = total if term is _ZERO else _sum(total, (_ZERO,) * power + _scaled(second, term))
        yield total


def _roots(polynomial: Polynomial) -> list[Expr]:
    if len(polynomial) < 3:
        return [-polynomial[0] / slope for slope in polynomial[1:]]
    c, b, a = polynomial
    return [(sign * sqrt(b * b - 4 * a * c) - b) / (2 * a) for sign in (-1, 1)]


def _vertex(polynomial: Polynomial) -> Iterator[Feature]:
    """Yield the peak of 1 / (a (x - m)² + a w²), which is at m and has the half width w."""
    if len(polynomial) == 3:
        c, b, a = polynomial
        centre = -b / (2 * a)
        yield Feature("peak", centre, sqrt(abs(c / a - centre * centre)))


def _bell(exponent: Polynomial) -> Feature:
    _, b, a = exponent
    return Feature("peak", -b / (2 * a), 1 / sqrt(2 * abs(a)))


def _is_number(node: Expr, number: float) -> bool:
    return node.value is not None and node.value.tolist() == [number]


def _features(node: Expr, operation: str, first: Polynomial, *others: Polynomial) -> Iterator[Feature]:
    if operation in _COMPARISONS or operation == "abs":
        difference = _sum(first, _scaled(others[0], -1.0)) if others else first
        yield from (Feature("step", root) for root in _roots(difference))
    elif operation in ("sqrt", "log", "pow"):
        yield from _vertex(first)
    elif operation == "exp" and len(first) == 3:
        yield _bell(first)
    elif operation == "mul" and len(others[0]) == 3 and _is_number(node.arguments[0], -0.5):  # a Gaussian's exponent
        yield _bell(_scaled(others[0], -0.5))
    elif operation == "mul" and len(first) == 3 and node.arguments[0] is node.arguments[1]:  # as in (x² - m²)²
        yield from (Feature("peak", root, _NARROWEST_RESONANCE * root) for root in _roots(first))
    elif len(first) == 2:
        yield from _of_a_line(node, operation, -first[0] / first[1], 1 / first[1])


def _of_a_line(node: Expr, operation: str, zero: Expr, unit: Expr) -> Iterator[Feature]:
    """Yield the features of a function of (x - zero) / unit."""
    if operation in _TURNING_ON:
        yield Feature("peak", zero, unit)
    elif operation == "faddeeva":
        yield Feature("peak", zero, unit * (1 + node.arguments[1]))
    elif operation == "piecewise":
        knots, terms = node.arguments[1].value, node.arguments[2].size // node.arguments[1].size
        assert knots is not None
        if terms <= 3:  # cubic splines are smooth enough
            yield Feature("step" if terms == 1 else "kink", zero, unit, knots)
