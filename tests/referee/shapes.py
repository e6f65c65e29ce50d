"""The functions and peaks of made-up spectra: what is typed for each, and its bins' shares by plain quadrature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import erf

NODES, WEIGHTS = np.polynomial.legendre.leggauss(10)
ANY = (-np.inf, np.inf, (0,))
EXPONENTIAL = {"shape": "exponential"}


def in_bins(density, edges):
    """The integrals of a function of x, whose other arguments have a last axis of length 1."""
    low, half = np.array(edges[:-1])[:, None], np.diff(edges)[:, None] / 2
    values = density((low + half * (1 + NODES)).ravel())
    return (values.reshape(*values.shape[:-1], len(half), len(NODES)) * WEIGHTS * half).sum(-1)


def shares(density, edges):
    integrals = in_bins(density, edges)
    return integrals / integrals.sum(-1, keepdims=True)


class Form(NamedTuple):
    """A background. `shares` takes the edges, which start at 100, and up to three coefficients.

    Each of those has its bounds and the starts of its fits in `coefficients`. The first is the slope across the range.
    """

    typed: dict
    shares: Callable
    coefficients: tuple = (ANY,)


def _of_t(function, variable=lambda x: x):
    """The shares of a function of t, which runs from -1/2 to 1/2."""

    def of_edges(edges, *coefficients):
        low, high = variable(edges[0]), variable(edges[-1])
        return shares(lambda x: function((variable(x) - low) / (high - low) - 0.5, *coefficients), edges)

    return of_edges


_exponential = _of_t(lambda t, a: np.exp(a * t))


def _turn_on(edges, a, b):
    return shares(lambda x: np.exp(a * (x - 100) / (edges[-1] - 100)) * (1 + erf((x - 101 - b) / 2)), edges)


def _two_exponentials(edges, a, b, c):
    return (0.75 - c) * _exponential(edges, a) + (0.25 + c) * _exponential(edges, b - 12)


FORMS = {
    "exponential": Form(EXPONENTIAL, _exponential),
    "power law": Form({"shape": "power_law"}, _of_t(lambda t, a: np.exp(a * t), np.log)),
    "line": Form({"shape": "polynomial", "order": 1}, _of_t(lambda t, a: 1 + a * t)),
    "parabola": Form({"shape": "bernstein", "order": 2}, _of_t(lambda t, a, b: 1 + a * t + b * t * t), (ANY, ANY)),
    "bell": Form(EXPONENTIAL | {"order": 2}, _of_t(lambda t, a, b: np.exp(a * t + b * t * t)), (ANY, ANY)),
    "turn-on": Form(
        {
            "shape": "formula",
            "formula": "exp(a * (x - 100)) * (1 + erf((x - b) / 2))",
            "free": {"a": 0, "b": {"value": 100, "from": 98, "to": 104}},
        },
        _turn_on,
        (ANY, (-3, 3, (-2, 0, 2))),
    ),
    "sum": Form({"sum": [EXPONENTIAL, EXPONENTIAL]}, _two_exponentials, (ANY, ANY, (-0.25, 0.75, (0,)))),
}

SKEWED = "exp(-((x - position) / width)^2 / 2) * (1 + erf({} * (x - position) / width))"


def skewed(edges, position, width, skew):
    return shares(
        lambda x: np.exp(-(((x - position) / width) ** 2) / 2) * (1 + erf(skew * (x - position) / width)), edges
    )


def crystal_ball(edges, position, width, alpha, n):
    """With the tail on the low side, and an area of 1 over all x."""
    z, start = (np.array(edges) - position) / width, np.exp(-(alpha**2) / 2) * n / alpha / (n - 1)
    tail = start * (1 - alpha / n * (np.minimum(z, -alpha) + alpha)) ** (1 - n)
    core = np.sqrt(np.pi / 2) * (erf(np.maximum(z, -alpha) / np.sqrt(2)) + erf(alpha / np.sqrt(2)))
    return np.diff(tail + core, axis=-1) / (start + np.sqrt(np.pi / 2) * (1 + erf(alpha / np.sqrt(2))))
