"""Curves through given points. A piece is a row of the coefficients of 1, d, d²..., where d = x - the piece's start."""

from functools import lru_cache

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.roofit.classes.definition import Call, function
from limitscan.model import expressions as ex
from limitscan.model.curves.interpolants import hermite_pieces
from limitscan.model.expressions import Node as Expr
from limitscan.model.spec import Array


def cubic_spline(x: Array, y: Array) -> Array:
    """Return the natural spline. Its slopes s solve s[k-1]/h + 2 s[k] (1/h + 1/h') + s[k+1]/h' = 3 (m/h + m'/h').

    Here h and h' are the widths of the pieces on either side of point k, and m and m' the slopes of their chords.
    """
    width = np.diff(x)
    beside, pull = (np.concatenate([[0], v / width, [0]]) for v in (1, 3 * np.diff(y) / width))
    diagonal, slopes = (2 * (beside[:-1] + beside[1:])).tolist(), [*(pull[:-1] + pull[1:]).tolist(), 0.0]
    off = beside.tolist()
    for k in range(1, len(x)):
        factor = off[k] / diagonal[k - 1]
        diagonal[k] -= factor * off[k]
        slopes[k] -= factor * slopes[k - 1]
    for k in reversed(range(len(x))):
        slopes[k] = (slopes[k] - off[k + 1] * slopes[k + 1]) / diagonal[k]
    return hermite_pieces(x, y, np.array(slopes[:-1]))


def straight_lines(x: Array, y: Array) -> Array:
    return np.column_stack([y[:-1], np.diff(y) / np.diff(x)])


def _akima_spline(x: Array, y: Array) -> Array:
    """Return the spline of Akima, J. ACM 17 (1970) 589. As in GSL, a piece is straight where its weights are all 0."""
    m = np.diff(y) / np.diff(x)
    m = np.concatenate([[3 * m[0] - 2 * m[1], 2 * m[0] - m[1]], m, [2 * m[-1] - m[-2], 3 * m[-1] - 2 * m[-2]]])
    change = np.abs(np.diff(m))
    weight = change[2:] + change[:-2]
    slopes = (change[2:] * m[1:-2] + change[:-2] * m[2:-1]) / np.where(weight, weight, 1)
    chords, is_free = m[2:-2], weight[:-1] == 0
    starts, ends = np.where(is_free, chords, slopes[:-1]), np.where(is_free | (weight[1:] == 0), chords, slopes[1:])
    return np.vstack(
        [hermite_pieces(x[k : k + 2], y[k : k + 2], np.array([starts[k], ends[k]])) for k in range(len(chords))]
    )


def polynomials(starts: Array, x: Array, y: Array) -> Array:
    """Return for each row of points the polynomial through them, from Newton's divided differences."""
    x, differences = x - starts[:, None], np.array(y)
    for k in range(1, x.shape[1]):
        differences[:, k:] = np.diff(differences[:, k - 1 :]) / (x[:, k:] - x[:, :-k])
    pieces = np.zeros(x.shape)
    for k in reversed(range(x.shape[1])):
        pieces = np.column_stack([differences[:, k], pieces[:, :-1]]) - x[:, k, None] * pieces
    return pieces


# Each kind of RooSpline1D, and the fewest points that it takes.
_KINDS = {
    "LINEAR": (straight_lines, 2),
    "CSPLINE": (cubic_spline, 2),
    "AKIMA": (_akima_spline, 3),
    "POLYNOMIAL": (lambda x, y: polynomials(x[:1], x[None], y[None]), 2),
}


@lru_cache(1024)  # each mass of a scan asks again
def _pieces(kind: str, points: bytes) -> Array:
    return _KINDS[kind][0](*np.frombuffer(points).reshape(2, -1))


def _spline(call: Call) -> Expr:
    x, knots, values = call.one("xvar_"), call.node.array("x_"), call.node.array("y_")
    if (kind := call.node.text("type_")) not in _KINDS:
        raise InputError(f"its interpolation {kind} is not supported. Use one of {', '.join(_KINDS)}.")
    fewest = _KINDS[kind][1]
    if not (len(knots) == len(values) >= fewest and (np.diff(knots) > 0).all()):
        raise InputError(f"it needs at least {fewest} points, in rising order. Make it again.")
    if x.value is not None and not knots[0] <= x.value.min() <= x.value.max() <= knots[-1]:
        outside = x.value.min() if x.value.min() < knots[0] else x.value.max()
        raise InputError(
            f"it is defined from {knots[0]:g} to {knots[-1]:g}, but {call.node.link('xvar_').name} is {outside:g}. "
            "Keep within that range."
        )
    pieces = _pieces(kind, np.array([knots, values]).tobytes())
    return ex.piecewise(x, knots[: len(pieces)], pieces)


CLASSES = {"RooSpline1D": function(_spline)}
