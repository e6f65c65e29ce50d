"""The named families of background functions. Each, or its logarithm, is linear in its coefficients.

The nominal function is the one that best describes some counts. The parameters are the combinations of its terms that
such counts measure independently and to ±1. So every fit starts near its minimum and is well conditioned, at any order
and in any units.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from limitscan.model import expressions
from limitscan.model.curves.scoring import ascend, first_nodes, free_events, without_zeros
from limitscan.model.expressions import Node
from limitscan.model.reproducible import dot, exp, log, log1p, qr_triangle, triangular_inverse
from limitscan.model.rows import MOST_NODES, Rows, quadrature
from limitscan.model.spec import Array, Function, Parameter


def is_linear(function: Function) -> bool:
    return function.shape in ("polynomial", "bernstein")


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

    def integrals(self, low: Array, high: Array, nodes: int = MOST_NODES) -> Array:
        positions, weights = quadrature(low, high, nodes)
        return (self.at(positions) * weights).sum(axis=0)

    def on(self, rows: Rows, channel: str) -> tuple[Node, dict[str, Parameter]]:
        """Return the function in these rows, and its parameters, which are 0 for the present coefficients."""
        names = [f"{self.function.name}_{k}@{channel}" for k in range(len(self.coefficients))]
        terms, modes = self.terms(rows.nodes), _modes(self, rows.low, rows.high)
        if is_linear(self.function):
            terms = (terms * rows.weights[..., None]).sum(axis=0)
        terms = terms.reshape(-1, len(names))
        parameters, each = expressions.stack(list(map(expressions.named, names))), np.arange(len(terms))[:, None]
        change = expressions.linear(parameters, each, np.arange(len(names)), dot(terms, modes), len(terms))
        total = dot(terms, self.coefficients)
        node = (
            change + total
            if is_linear(self.function)
            else rows.summed(expressions.exp(change + np.maximum(total, -700)))
        )
        return node, dict.fromkeys(names, Parameter(0.0, step=1.0))


def fitted_curve(function: Function, low: Array, high: Array, counts: Array, others: Array | float = 0.0) -> Curve:
    """Return the function that, with `others` added, best describes the counts in the cells from `low` to `high`."""
    curve = Curve(function, float(low[0]), float(high[-1]), np.zeros(function.order + 1))
    positions, weights = quadrature(low, high, first_nodes(len(low)))
    terms, counts = curve.terms(positions), without_zeros(counts)
    integrated = (weights[..., None] * terms).sum(axis=0)

    def means(coefficients: Array) -> tuple[Array, Array]:
        if is_linear(function):
            mean = dot(integrated, coefficients)
            return np.where(mean > 0, mean + others, 0.0), integrated
        parts = weights * exp(np.clip(dot(terms, coefficients), -600, 600))
        return parts.sum(axis=0) + others, (parts[..., None] * terms).sum(axis=0)

    flat = free_events(counts, others) / weights.sum()
    curve.coefficients[0] = flat if is_linear(function) else log(flat)
    with np.errstate(all="ignore"):
        return curve._replace(coefficients=ascend(means, curve.coefficients, counts))


def _modes(curve: Curve, low: Array, high: Array) -> Array:
    """Return the matrix that takes unit steps of the parameters to changes of the coefficients."""
    positions, weights = quadrature(low, high, first_nodes(len(low)))
    # One event spread over the range keeps the steps finite where the function all but vanishes.
    density = np.maximum(curve.at(positions), 0) + 1 / weights.sum()
    information = weights / density if is_linear(curve.function) else weights * density
    scaled = (curve.terms(positions) * np.sqrt(information)[..., None]).reshape(-1, len(curve.coefficients))
    return triangular_inverse(qr_triangle(scaled))
