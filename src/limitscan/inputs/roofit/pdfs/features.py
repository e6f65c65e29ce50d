"""Where a function has steps, kinks and peaks, read from the form of its expression.

A quadrature cuts its panels there. The places are expressions too, so the cuts follow the parameters in a fit.
"""

from collections.abc import Iterator
from itertools import product, zip_longest
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from limitscan.inputs.roofit.pdfs.places import is_symbol
from limitscan.model.expressions import Node as Expr
from limitscan.model.expressions import constant, in_order, sqrt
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
    width: Expr = _ZERO
    knots: Array = np.zeros(1)


def features(expression: Expr, x: Expr) -> list[Feature]:
    """Return the features of an expression in the symbol `x`. Those that involve another symbol are left out."""
    # A node that is a polynomial in x has one form, or several if it has an abs(): one for each sign.
    forms: dict[Expr, list[Polynomial]] = {}
    found: list[Feature] = []
    for node in in_order(expression):
        arguments = [forms[argument] for argument in node.arguments]
        if is_symbol(node):
            forms[node] = [(_ZERO, _ONE)] if node.step == x.step else []
        elif isinstance(node.step, str) or all(len(each) == 1 and len(each[0]) == 1 for each in arguments):
            forms[node] = [(node,)]
        else:
            choices = list(product(*arguments))[:_MOST_FORMS]
            forms[node] = [form for choice in choices for form in _forms(node.step.operation, *choice)]
            found += [feature for choice in choices for feature in _features(node, node.step.operation, *choice)]
            if node.step.operation == "div" and not choices:
                found += [feature for form in arguments[1] for feature in _vertex(form)]
    return found


def _scaled(polynomial: Polynomial, factor: Expr | float) -> Polynomial:
    return tuple(term if term is _ZERO else term * factor for term in polynomial)


def _sum(first: Polynomial, second: Polynomial) -> Polynomial:
    return tuple(a if b is _ZERO else a + b for a, b in zip_longest(first, second, fillvalue=_ZERO))


def _forms(operation: str, first: Polynomial, second: Polynomial = (), *_: Polynomial) -> Iterator[Polynomial]:
    if operation in ("add", "sub"):
        yield _sum(first, second if operation == "add" else _scaled(second, -1.0))
    elif operation == "abs":
        yield from (first, _scaled(first, -1.0))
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


def _features(node: Expr, operation: str, first: Polynomial, *others: Polynomial) -> Iterator[Feature]:
    if operation in _COMPARISONS or operation == "abs":
        difference = _sum(first, _scaled(others[0], -1.0)) if others else first
        yield from (Feature("step", root) for root in _roots(difference))
    elif operation in ("sqrt", "log", "pow"):
        yield from _vertex(first)
    elif operation == "div":
        yield from _vertex(others[0])
    elif operation == "exp" and len(first) == 3:
        yield Feature("peak", -first[1] / (2 * first[2]), 1 / sqrt(2 * abs(first[2])))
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
