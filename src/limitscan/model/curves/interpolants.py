"""Smooth curves through given values, as nodes of programs: templates on a grid of anchors, and tables of numbers."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np

from limitscan.model import reproducible
from limitscan.model.expressions import Node, exp, linear, named, piecewise, stack, take
from limitscan.model.spec import Array

Rule: TypeAlias = Literal["smooth", "linear", "log"]

_CORNER = 0.1  # of the way to the nearest neighbour: how far the rounding of a straight line's corner reaches
# u h(u) = (15u² - 10u⁴ + 3u⁶) / 8 between u = ±1, as a polynomial in u + 1, and |u| outside.
_ROUNDED_ABS = np.array([[2, -1, 0, 0, 0, 0, 0], [1, -1, 0, -2.5, 4.375, -2.25, 0.375], [1, 1, 0, 0, 0, 0, 0]])
_LANDING = 0.05  # of a bin's least positive yield: below it, the bin levels off towards 0
_SOFT_ZERO = np.array([[0, 0, 0, 0], [0, 0, 2, -1], [1, 1, 0, 0]])  # 0, then 2u² - u³, and from u = 1 on u itself


def _nearest(knots: Array) -> Array:
    """Return each inner knot's distance to its nearer neighbour."""
    return np.minimum(np.diff(knots)[:-1], np.diff(knots)[1:])


def _basis(name: str, anchors: Array, reach: float) -> Node:
    """Return 1, x, and for each inner anchor a the distance |x - a|, rounded near a."""
    x, widths = named(name), reach * _nearest(anchors)
    corners = [piecewise((x - anchors[1:-1]) / widths, [-2, -1, 1], _ROUNDED_ABS) * widths] if len(widths) else []
    return stack([1.0, x, *corners])


def _coefficients(values: Array, anchors: Array) -> Array:
    """Return those of `_basis` for the broken line through `values`, along their last axis."""
    slopes = np.diff(values) / np.diff(anchors)
    first, last = slopes[..., :1], slopes[..., -1:]
    offset = (values[..., :1] - first * anchors[0] + values[..., -1:] - last * anchors[-1]) / 2
    return np.concatenate([offset, (first + last) / 2, np.diff(slopes) / 2], axis=-1)


def _outer(first: Node, second: Node) -> Node:
    rows, columns = np.indices((first.size, second.size))
    return take(first, rows) * take(second, columns)


def _not_negative(template: Node, at_anchors: Array) -> Node:
    """Return a template that stops at 0 without a kink, in which a fit would get stuck. No anchor's value changes."""
    least = _LANDING * np.where(at_anchors > 0, at_anchors, at_anchors.max() or 1.0).min(axis=0)
    return piecewise(template / least, [-1, 0, 1], _SOFT_ZERO) * least


def between_anchors(anchors: Mapping[str, Array], templates: Array, rule: Rule) -> Node:
    """Return the template at any values of some parameters, from `templates` by each one's anchor and then by bin.

    Along each parameter it is the broken line through the anchors, continued straight beyond the last, in which each
    corner |u| becomes u h(u), with the h of `Morphs`. That passes through every anchor, and has two derivatives.
    `smooth` rounds as far as the nearest anchor, so -1, 0 and 1 give pyhf's code4p. `linear` rounds a tenth as far.
    `log` is `smooth` in the logarithm, for each bin that is above 0 at every anchor.
    Templates without a negative bin get none.
    """
    by_bin = templates.reshape(-1, templates.shape[-1])
    is_log: Any = (by_bin > 0).all(axis=0) & (rule == "log")
    numbers = np.where(is_log, reproducible.log(np.where(is_log, templates, 1.0)), templates)
    for places in anchors.values():
        numbers = _coefficients(np.moveaxis(numbers, 0, -1), places)
    basis = reduce(_outer, (_basis(name, at, _CORNER if rule == "linear" else 1.0) for name, at in anchors.items()))
    matrix = numbers.reshape(len(is_log), -1)
    rows, columns = matrix.nonzero()
    found = linear(basis, rows, columns, matrix[rows, columns], len(is_log))
    if is_log.any():
        found = exp(found) if is_log.all() else exp(found * is_log) * is_log + found * ~is_log
    return found if is_log.all() or templates.min() < 0 else _not_negative(found, by_bin)


def _with_round_corners(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Return the points, and the slopes there, at which a broken line's straight stretches start and end."""
    chords, reach = np.diff(y) / np.diff(x), np.concatenate([[0], _CORNER * _nearest(x), [0]])
    knots = np.column_stack([(x + reach)[:-1], (x - reach)[1:]]).ravel()
    return knots, y[:-1].repeat(2) + chords.repeat(2) * (knots - x[:-1].repeat(2)), chords.repeat(2)


def _parabola_slopes(x: Array, y: Array) -> Array:
    """Return the slope of the parabola through each point and its neighbours.

    Where the points keep their direction, so must the curve: a slope is then at most 3 times that of either chord
    (Fritsch and Carlson, SIAM J. Numer. Anal. 17, 238).
    """
    slopes, chords = np.gradient(y, x, edge_order=2), np.pad(np.diff(y) / np.diff(x), 1, "edge")
    most = np.where(chords[:-1] * chords[1:] >= 0, 3 * np.minimum(np.abs(chords[:-1]), np.abs(chords[1:])), np.inf)
    return np.clip(slopes, -most, most)


def hermite_pieces(x: Array, y: Array, slopes: Array) -> Array:
    """Return the coefficients for `piecewise` of the cubics with these values and slopes at their ends."""
    width = np.diff(x)
    chord, first, second = np.diff(y) / width, slopes[:-1], slopes[1:]
    bend, twist = (3 * chord - 2 * first - second) / width, (first + second - 2 * chord) / (width * width)
    return np.column_stack([y[:-1], first, bend, twist])


def through_points(at: Node, x: Array, y: Array, *, is_linear: bool) -> Node:
    """Return a curve with a continuous slope, straight beyond its ends: cubic, or a broken line with round corners."""
    x, y, slopes = _with_round_corners(x, y) if is_linear else (x, y, _parabola_slopes(x, y))
    first = x[1] - x[0]
    before, after = [y[0] - slopes[0] * first, slopes[0], 0, 0], [y[-1], slopes[-1], 0, 0]
    return piecewise(at, np.append(x[0] - first, x), np.vstack([before, hermite_pieces(x, y, slopes), after]))
