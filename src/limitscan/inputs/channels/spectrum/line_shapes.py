"""The peaks that are programs: a Crystal Ball whose tails float, and a user's formula."""

from collections.abc import Sequence
from math import pi, sqrt

import numpy as np

from limitscan.inputs.channels.spectrum.nodes import Outline, place_nodes
from limitscan.model.expressions import Node, dot, erfc, exp, from_formula, linear, log, named, where
from limitscan.model.formula import Expression
from limitscan.model.spec import VARIABLE, Peak

_PANELS = 24


def _log_fall(u: Node | float, alpha: Node, n: Node) -> Node:
    """Return the logarithm of the power law's base, u widths from the position. It is 0 where the tail starts."""
    return log(1 + (u - alpha) * (alpha / n))


def _density(u: Node, alpha: Node, n: Node) -> Node:
    return exp(where(u <= alpha, -0.5 * u**2, -0.5 * alpha**2 - n * _log_fall(u, alpha, n)))


def _area_beyond(u: Node | float, alpha: Node, n: Node) -> Node:
    tail = exp(-0.5 * alpha**2) * n / alpha / (n - 1)
    core = sqrt(pi / 2) * (erfc(u / sqrt(2)) - erfc(alpha / sqrt(2))) + tail
    return where(alpha >= u, core, tail * exp((1 - n) * _log_fall(u, alpha, n))) if isinstance(u, Node) else core


def crystal_ball(peak: Peak, tails: Sequence[Expression]) -> Node:
    """Return what the kernel's Crystal Ball is in the peak's rows, for these alpha and n of the low and high tail."""
    low_alpha, low_n, high_alpha, high_n = map(from_formula, tails)
    area = _area_beyond(0.0, low_alpha, low_n) + _area_beyond(0.0, high_alpha, high_n)
    position, width, is_density = named(peak.position), named(peak.width), np.array_equal(peak.low, peak.high)
    z = ((peak.low if is_density else np.append(peak.low, peak.high[-1])) - position) / width
    if is_density:
        return where(z < 0, _density(-z, low_alpha, low_n), _density(z, high_alpha, high_n)) / (area * width)
    # Areas are counted from the nearer end, so that a far tail keeps its digits.
    outer = where(z < 0, _area_beyond(-z, low_alpha, low_n), -_area_beyond(z, high_alpha, high_n)) / area
    bins = np.arange(len(peak.low))[:, None]
    change, passes = (linear(node, bins, bins + np.arange(2), (-1, 1), len(bins)) for node in (outer, z >= 0))
    return change + passes


def formula_peak(peak: Peak, formula: Expression, outline: Outline, extent: tuple[float, float]) -> Node:
    """Return a formula in the peak's rows, with an area of 1 in `extent`."""
    is_density, edges = np.array_equal(peak.low, peak.high), np.append(peak.low, peak.high[-1])
    low, high = min(extent[0], edges.min()), max(extent[1], edges.max())
    nodes, weights = place_nodes(low, high, _PANELS, [outline], np.zeros(0) if is_density else edges)
    density = from_formula(formula, {VARIABLE: nodes}) + 0 * nodes
    if is_density:
        return from_formula(formula, {VARIABLE: peak.low}) / dot(density, weights)
    bins = edges.searchsorted(nodes) - 1
    inside = np.flatnonzero((bins >= 0) & (bins < len(peak.low)))
    return linear(density, bins[inside], inside, weights[inside], len(peak.low)) / dot(density, weights)
