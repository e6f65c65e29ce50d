"""The functions of one variable that a likelihood is made of. Each returns its value and its first two derivatives."""

from limitscan.likelihood.arrays import CLIPPED, CODE4, LOG, Terms
from limitscan.likelihood.kernels.compiler import in_order, inline
from limitscan.likelihood.kernels.exponentials import exp, log
from limitscan.likelihood.kernels.lanes import Lanes, in_lanes, repeated

Curve = tuple[float, float, float]

# With no event in a bin, -log L would fall without end as its expectation goes negative. A parabola stops it this many
# events below zero, and leaves every physical value as it is.
WALL = 1e-3
# Below this fraction of the count, the logarithm continues as a parabola, so that every start has a finite value.
_LOG_FLOOR = 1e-10
# Asimov data have such counts in a peak's far tail. Their curvature, 1 / count, would swamp a Hessian.
NO_COUNT = 1e-9
# A clipped template reaches zero smoothly, within this fraction of its nominal yield.
CLIP_WIDTH = 0.02


@inline
def bend(x: float, steepness: float) -> Curve:
    """Return x * h(steepness * x), with h(u) = (3u^5 - 10u^3 + 15u) / 8 inside +-1 and sign(u) outside."""
    u = x * steepness
    if abs(u) >= 1:
        return abs(x), 1.0 if x > 0 else -1.0, 0.0
    v = u * u
    return (
        x * u * (15 + v * (3 * v - 10)) / 8,
        u * (30 + v * (18 * v - 40)) / 8,
        steepness * (30 + v * (90 * v - 120)) / 8,
    )


@inline
def code4(factors: Terms, k: int, x: float) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Return term k's factors as (p, e), meaning p * exp(e), and the first two derivatives of their logarithms."""
    c = in_lanes(factors.coefficient)[k * CODE4 :]
    if abs(x) >= 1:
        outer = c[6 if x > 0 else 7]
        return repeated(1.0), x * outer, outer, repeated(0.0)
    x2 = x * x
    x3, x4, x5 = x2 * x, x2 * x2, x2 * x2 * x
    value = 1 + x * c[0] + x2 * c[1] + x3 * c[2] + x4 * c[3] + x5 * c[4] + x3 * x3 * c[5]
    slope = (c[0] + 2 * x * c[1] + 3 * x2 * c[2] + 4 * x3 * c[3] + 5 * x4 * c[4] + 6 * x5 * c[5]) / value
    curvature = (2 * c[1] + 6 * x * c[2] + 12 * x2 * c[3] + 20 * x3 * c[4] + 30 * x4 * c[5]) / value - slope * slope
    return value, repeated(0.0), slope, curvature


@inline
def link(kind: int, nominal: float, morph: float) -> Curve:
    """Return a cell's template, as a function of the sum of its morphs."""
    if kind == LOG:
        value = nominal * exp(morph)
        return value, value, value
    value = nominal + morph
    if kind != CLIPPED:
        return value, 1.0, 0.0
    # Newton steps cannot settle on a kink, so a cubic joins zero to the line.
    width = CLIP_WIDTH * nominal if nominal > 0 else WALL
    if value >= width:
        return value, 1.0, 0.0
    if value <= 0:
        return 0.0, 0.0, 0.0
    u = value / width
    return value * u * (2 - u), u * (4 - 3 * u), (4 - 6 * u) / width


@in_order
def _deviance(ratio: float) -> float:
    return (ratio - 1) - log(ratio)


@inline
def poisson(count: float, mean: float) -> Curve:
    """Return -log P(count | mean) + log P(count | count), a form that keeps its digits with 1e11 events."""
    below = min(mean, 0.0)
    empty = mean + below * below / (2 * WALL), 1 + below / WALL, 1 / WALL if mean < 0 else 0.0
    at = max(mean, _LOG_FLOOR * count)
    slope, curvature, rest = (at - count) / at, count / at / at, mean - at
    value = count * _deviance(at / count) + rest * (slope + rest * curvature / 2)
    return empty if count < NO_COUNT else (value, slope + rest * curvature, curvature)


@inline
def gaussian(measured: float, mean: float, sigma: float) -> Curve:
    inverse = 1 / sigma
    pull = (mean - measured) * inverse
    return pull * pull / 2, pull * inverse, inverse * inverse


@inline
def row_term(observed: float, expected: float, weight: float, sigma: float) -> Curve:
    """Return one row's part of -log L, as a function of its expectation."""
    # An event has the count's own term, without the expectation.
    is_event, scale = 1.0 if weight == 0 else 0.0, weight if weight else 1.0
    value, slope, curvature = poisson(observed, scale * expected)
    counted = value - is_event * expected, scale * slope - is_event, scale * scale * curvature
    term = gaussian(observed, expected, sigma) if sigma > 0 else counted
    is_absent = (observed != observed) | ((weight == 0) & (observed == 0))  # blinded, or an event that these data lack
    return (0.0, 0.0, 0.0) if is_absent else term
