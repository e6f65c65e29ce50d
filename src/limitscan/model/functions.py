"""Backgrounds that are a function with free parameters, as samples of the one likelihood.

Each function, or its logarithm, is linear in its parameters, so it is a template with morphs. The template is the
function that best describes some counts. The morphs are the combinations of its terms that such counts measure
independently and to ±1. So every fit starts near its minimum and is well conditioned, at any order and in any units.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.polynomial.legendre import legvander

from limitscan.errors import InputError, located
from limitscan.model.formula import evaluate
from limitscan.model.reproducible import dot, erf, exp, least_squares, log, log1p, qr_triangle, triangular_inverse
from limitscan.model.rows import cell_counts, cell_edges, quadrature
from limitscan.model.spec import SPURIOUS, Array, Channel, Function, Model, Morphs, Parameter, Sample

_NODE_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24)
_ACCURACY = 1e-6  # of a bin's integral, relative
_EMPTY = 1e-3  # events shared among the empty cells, which keep the estimate positive and finite
_MOST_STEPS, _MOST_HALVINGS, _CLOSE = 100, 40, 1e-3


def is_linear(function: Function) -> bool:
    return function.shape in ("polynomial", "bernstein")


def check_suits(function: Function, channel: Channel) -> None:
    """Raise an `InputError` unless the function is defined in the channel's range, and its bins can measure it."""
    edges = cell_edges(channel)
    if function.shape in ("power_law", "dijet") and edges[0] <= 0:
        raise InputError(f"a {function.shape} function needs a range above 0, but it starts at {edges[0]:g}.")
    if function.sqrt_s and edges[-1] >= function.sqrt_s:
        raise InputError(f"the range reaches {edges[-1]:g}, but sqrt_s is {function.sqrt_s:g}. Give both in one unit.")
    bins = len(edges) - 1 if channel.observed is None else np.count_nonzero(~np.isnan(cell_counts(channel)))
    if bins <= function.order + 1:
        raise InputError(
            f"from {edges[0]:g} to {edges[-1]:g} there are {bins} bins{' that are not blinded' * bool(channel.hidden)} "
            f"for {function.order + 1} parameters and a signal. Widen the range or window, or lower the order."
        )


class Curve(NamedTuple):
    """A function from `low` to `high`, with values for the coefficients of its `terms`."""

    function: Function
    low: float
    high: float
    coefficients: Array

    def terms(self, x: Array) -> Array:
        """Return the terms at `x`, along a new last axis. Legendre polynomials span the same functions as powers."""
        shape, order = self.function.shape, self.function.order
        variable, (low, high) = x, (self.low, self.high)
        if shape in ("power_law", "dijet"):
            variable, (low, high) = log(x), log([low, high])
        terms = legvander((2 * variable - low - high) / (high - low), order)
        if shape == "dijet" and order:
            assert self.function.sqrt_s
            terms[..., -1] = log1p(-x / self.function.sqrt_s)
        return terms.astype(float, copy=False)

    def at(self, x: Array) -> Array:
        total = dot(self.terms(x), self.coefficients)
        return total if is_linear(self.function) else exp(total)

    def integrals(self, low: Array, high: Array, nodes: int = _NODE_COUNTS[-1]) -> Array:
        positions, weights = quadrature(low, high, nodes)
        return (self.at(positions) * weights).sum(axis=0)


def _first_nodes(cells: int) -> int:
    """Return enough nodes in a cell for an estimate."""
    return 1 if cells >= 500 else 3 if cells > 50 else 8


def _ascend(means: Callable[[Array], tuple[Array, Array]], start: Array, counts: Array) -> Array:
    """Return the coefficients of the highest Poisson likelihood, by Fisher scoring. `means` gives slopes too."""

    def nll(mean: Array) -> float:
        return float(np.sum(mean - counts - counts * log(mean / counts))) if mean.min() > 0 else np.inf

    coefficients, (mean, slopes) = start, means(start)
    reached = nll(mean)
    for _ in range(_MOST_STEPS):
        width, before = np.sqrt(mean), reached
        step = least_squares(slopes / width[:, None], (counts - mean) / width)
        for _ in range(_MOST_HALVINGS):
            mean, slopes = means(coefficients + step)
            if (reached := nll(mean)) <= before:
                coefficients = coefficients + step
                break
            step = step / 2
        if not before - reached > _CLOSE * min(1.0, counts.sum()):
            break
    return coefficients


def estimate(function: Function, low: Array, high: Array, counts: Array, others: Array | float = 0.0) -> Curve:
    """Return the function that, with `others` added, best describes the counts in the cells from `low` to `high`."""
    curve = Curve(function, float(low[0]), float(high[-1]), np.zeros(function.order + 1))
    positions, weights = quadrature(low, high, _first_nodes(len(low)))
    terms, counts = curve.terms(positions), np.where(counts > 0, counts, _EMPTY / len(counts))
    integrated = (weights[..., None] * terms).sum(axis=0)

    def means(coefficients: Array) -> tuple[Array, Array]:
        if is_linear(function):
            mean = dot(integrated, coefficients)
            return np.where(mean > 0, mean + others, 0.0), integrated
        parts = weights * exp(np.clip(dot(terms, coefficients), -600, 600))
        return parts.sum(axis=0) + others, (parts[..., None] * terms).sum(axis=0)

    flat = max(float(np.sum(counts - others)), 0.01 * counts.sum()) / weights.sum()
    curve.coefficients[0] = flat if is_linear(function) else log(flat)
    with np.errstate(all="ignore"):
        return curve._replace(coefficients=_ascend(means, curve.coefficients, counts))


def _modes(curve: Curve, low: Array, high: Array) -> Array:
    """Return the matrix that takes unit steps of the parameters to changes of the coefficients."""
    positions, weights = quadrature(low, high, _first_nodes(len(low)))
    # One event spread over the range keeps the steps finite where the function all but vanishes.
    density = np.maximum(curve.at(positions), 0) + 1 / weights.sum()
    information = weights / density if is_linear(curve.function) else weights * density
    scaled = (curve.terms(positions) * np.sqrt(information)[..., None]).reshape(-1, len(curve.coefficients))
    return triangular_inverse(qr_triangle(scaled))


def _nodes_needed(curve: Curve, low: Array, high: Array) -> int:
    if is_linear(curve.function):
        return curve.function.order // 2 + 1  # exact
    exact = curve.integrals(low, high)
    allowed = _ACCURACY * (exact + 1e-3)
    # A coarse spectrum gets two nodes in any case: fits with a signal, or to toys, find other slopes.
    counts = _NODE_COUNTS[len(low) < 200 :]
    return next((n for n in counts if (np.abs(curve.integrals(low, high, n) - exact) <= allowed).all()), counts[-1])


def parameters_of(function: Function, channel: str) -> tuple[str, ...]:
    return tuple(f"{function.name}_{k}@{channel}" for k in range(function.order + 1))


def function_samples(
    curve: Curve, channel: str, low: Array, high: Array, positions: Array | None = None
) -> tuple[list[Sample], dict[str, Parameter]]:
    """Return the samples whose sum is the function's integral over the cells, or its density at `positions`."""
    function, modes = curve.function, _modes(curve, low, high)
    names = parameters_of(function, channel)
    if positions is None:
        nodes, weights = quadrature(low, high, _nodes_needed(curve, low, high))
    else:
        nodes, weights = positions[None], np.ones((1, 1))
    terms = curve.terms(nodes)
    if is_linear(function):
        terms = (terms * weights[..., None]).sum(axis=0, keepdims=True)
    samples = []
    for part, weight in zip(terms, weights, strict=False):
        total, slope = dot(part, curve.coefficients), dot(part, modes).T
        morphs = Morphs(names, slope, np.zeros(slope.shape), np.ones(len(names)))
        if is_linear(function):
            samples.append(Sample(function.name, total, morphs=morphs))
        else:
            samples.append(Sample(function.name, weight * exp(np.maximum(total, -700)), morphs=morphs, link="log"))
    return samples, dict.fromkeys(names, Parameter(0.0, step=1.0))


def _rough_yields(model: Model, channel: Channel, sample: Sample) -> Array:
    """Return a sample's nominal yield in each cell, with any peak taken for a Gaussian."""
    if not sample.peak:
        weights = channel.weights
        return sample.yields if weights is None else (sample.yields * weights)[weights > 0]
    nominal = {name: parameter.init for name, parameter in model.parameters.items()}
    position, width = (evaluate(model.formulas[name], nominal) for name in (sample.peak.position, sample.peak.width))
    return sample.yields[0] * np.diff(erf((cell_edges(channel) - position) / width / np.sqrt(2))) / 2


def other_backgrounds(channel: Channel) -> list[Sample]:
    """Return the samples that are not the function and have nothing to do with the signal."""
    left_out = (SPURIOUS, channel.function and channel.function.name)
    return [sample for sample in channel.samples if not sample.is_signal and sample.name not in left_out]


def refitted(model: Model, channel: Channel, function: Function) -> Curve:
    """Return the function that describes a channel's data or, without any, the function that it has now."""
    edges = cell_edges(channel)
    if channel.observed is None:
        now = (s for s in channel.samples if channel.function and s.name == channel.function.name)
        counts, others = sum((_rough_yields(model, channel, s) for s in now), np.zeros(len(edges) - 1)), 0.0
        return estimate(function, edges[:-1], edges[1:], counts, others)
    known = sum((_rough_yields(model, channel, s) for s in other_backgrounds(channel)), np.zeros(len(edges) - 1))
    seen = np.flatnonzero(~np.isnan(counts := cell_counts(channel)))
    return estimate(function, edges[seen], edges[seen + 1], counts[seen], np.maximum(known[seen], 0))


def with_curve(model: Model, channel: Channel, curve: Curve) -> Model:
    """Return the model with `curve` as this channel's function, in place of any that it had."""
    edges, old, name = cell_edges(channel), channel.function, curve.function.name
    samples, parameters = function_samples(curve, channel.name, edges[:-1], edges[1:], channel.positions)
    gone = parameters_of(old, channel.name) if old else ()
    kept = [sample for sample in channel.samples if not old or sample.name != old.name]
    # The function's samples come last, so that per-bin parameters still find theirs.
    changed = replace(channel, samples=(*kept, *samples), function=curve.function)
    return replace(
        model,
        channels=tuple(changed if other is channel else other for other in model.channels),
        parameters={key: value for key, value in model.parameters.items() if key not in gone} | parameters,
        groups=model.groups | {name: (*(key for key in model.groups.get(name, ()) if key not in gone), *parameters)},
    )


def with_function(model: Model, channel: Channel, function: Function) -> Model:
    """Return the model with another function as this channel's background."""
    with located(f"channel {channel.name}"):
        check_suits(function, channel)
    return with_curve(model, channel, refitted(model, channel, function))
