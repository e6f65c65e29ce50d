"""Gauss-Legendre integrals over one observable, which stay right while a fit moves the parameters.

Panels are cut at the function's features. A cut at a feature that depends on parameters moves with them. The other
cuts are fixed: panels are halved until the integral has converged, at the starting values and at probes around them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from limitscan.config.caps import MAX_QUADRATURE_NODES
from limitscan.errors import InputError
from limitscan.inputs.roofit.pdfs.features import Feature
from limitscan.inputs.roofit.pdfs.variables import tried
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.rows import quadrature
from limitscan.model.spec import Array, Integers, Parameter

_NARROW = 1 / 16  # of the range: a wider peak needs no cuts of its own
_MOST_HALVINGS, _MOST_FOR_PROBES = 45, 5
_MOST_ALONG_A_PATH = 500  # panels, where a peak may go
_ROUNDING = 1e-13


class Accuracy(NamedTuple):
    """`order` nodes a panel, in at least `panels`. A peak is cut at `core` widths, and then at steps of `growth`.

    A panel's error is at most `tolerance` of the whole integral, or of its own if `is_local`. At probes it may be
    `slack` times as large.
    """

    order: int
    panels: int
    core: tuple[float, ...]
    growth: float
    tolerance: float
    slack: float
    is_local: bool = False


class Integrand(NamedTuple):
    """One function for each of `rows`. `at` takes the observable's values, and the row to which each belongs."""

    at: Callable[[Expr, Integers], Expr]
    low: float
    high: float
    features: Sequence[Feature]
    parameters: Mapping[str, Parameter]
    rows: int = 1


def _offsets(accuracy: Accuracy, reach: float) -> Array:
    offsets = list(accuracy.core)
    while offsets[-1] * accuracy.growth < reach:
        offsets.append(offsets[-1] * accuracy.growth)
    return np.array([*(-offset for offset in reversed(offsets)), 0.0, *offsets])


def _relevant(integrand: Integrand, accuracy: Accuracy) -> Iterator[tuple[Feature, Array, Array]]:
    """Yield each distinct feature that can matter, with its knots set, and its positions and widths at the probes."""
    low, high, seen = integrand.low, integrand.high, set()
    for feature in integrand.features:
        values = tried(ex.stack([feature.position, feature.width]), integrand.parameters)
        position, width = values[:, : feature.position.size], values[:, feature.position.size :]
        key = feature.kind, values.astype(np.float32).tobytes(), feature.knots.tobytes()
        if key in seen:
            continue
        seen.add(key)
        size, distance = np.abs(width), np.maximum(low - position, position - high)
        if feature.kind == "peak":
            matters = (size > _ROUNDING * (high - low)) & (size < _NARROW * (high - low)) & (distance < 5 * size)
            if matters.any():
                usual = np.broadcast_to(size, matters.shape)[matters].max()
                yield feature._replace(knots=_offsets(accuracy, (high - low) / usual)), position, width
        elif len(feature.knots) > 1 or (distance < (high - low) * (len(values) > 1)).any():
            yield feature, position, width


def _even_cuts(low: float, high: float, panels: int) -> Array:
    return np.linspace(low, high, panels + 1)


def _tidy(cuts: Sequence[Array], low: float, high: float) -> Array:
    inner = np.unique(np.concatenate([part.ravel() for part in cuts]))
    margin = _ROUNDING * (high - low)
    inner = inner[(inner > low + margin) & (inner < high - margin)]
    return np.concatenate([[low], inner[np.diff(inner, prepend=low) > margin], [high]])


def _with_cuts(fixed: Array, moving: Sequence[Expr], rows: int) -> Expr:
    """Return the ascending edges of each row. A cut t among the edges e gives the edges max(e[k - 1], min(e[k], t))."""
    edges, low, high = ex.constant(np.tile(fixed, rows)), fixed[0], fixed[-1]
    for cut in moving:
        places = np.arange(edges.size).reshape(rows, -1)
        before, after = np.hstack([places[:, :1], places]), np.hstack([places, places[:, -1:]])
        inside = ex.take(ex.where((cut > low) * (cut < high), cut, low), np.arange(rows).repeat(before.shape[1]))
        edges = ex.maximum(ex.take(edges, before), ex.minimum(ex.take(edges, after), inside))
    return edges


def _unit_rule(order: int, parts: int = 1) -> tuple[Array, Array]:
    edges = np.linspace(0, 1, parts + 1)
    nodes, weights = quadrature(edges[:-1], edges[1:], order)
    return nodes.T.ravel(), weights.T.ravel()


def _terms(integrand: Integrand, edges: Expr, nodes: Array) -> tuple[Expr, Expr]:
    """Return the function times the panel's width at these fractions of each panel, and the panels' centres."""
    starts = np.arange(edges.size).reshape(integrand.rows, -1)[:, :-1].ravel()
    if len(starts) * len(nodes) > MAX_QUADRATURE_NODES:
        raise InputError(f"its integral needs over {MAX_QUADRATURE_NODES:,} nodes. Smooth it, or narrow its range.")
    low, high = ex.take(edges, starts), ex.take(edges, starts + 1)
    panel = np.arange(len(starts)).repeat(len(nodes))
    width = ex.take(high - low, panel)
    x = ex.take(low, panel) + width * np.tile(nodes, len(starts))
    values = integrand.at(x, panel // (len(starts) // integrand.rows))
    return ex.operate("only_if", values * width, width) + np.zeros(len(panel)), (low + high) / 2


def _sums(terms: Expr, weights: Array) -> Expr:
    """Return the weighted sum of each run of `len(weights)` terms."""
    places = np.arange(terms.size).reshape(-1, len(weights))
    return ex.linear(terms, np.arange(len(places))[:, None], places, weights, len(places))


@np.errstate(all="ignore")
def _refined(integrand: Integrand, accuracy: Accuracy, fixed: Array, moving: Sequence[Expr] = ()) -> Array:
    """Return the fixed edges with more between them, until halving a panel no longer changes its integral."""
    (whole, of_whole), (halves, of_halves) = _unit_rule(accuracy.order), _unit_rule(accuracy.order, 2)
    for halvings in range(_MOST_HALVINGS):
        terms, centres = _terms(integrand, _with_cuts(fixed, moving, integrand.rows), np.append(whole, halves))
        sums = [_sums(terms, np.append(of_whole * k, of_halves * (1 - k))) for k in (0, 1)]
        values = tried(ex.stack([*sums, centres]), integrand.parameters, start_only=halvings >= _MOST_FOR_PROBES)
        fine, coarse, centre = values.reshape(len(values), 3, integrand.rows, -1).transpose(1, 0, 2, 3)
        total = np.abs(fine).sum(axis=2, keepdims=True)
        allowed = accuracy.tolerance * (np.abs(fine) + 1e-6 * total if accuracy.is_local else total)
        allowed[1:] *= accuracy.slack
        failed = np.unique(fixed.searchsorted(centre[np.abs(fine - coarse) > allowed]).clip(1, len(fixed) - 1))
        if not len(failed):
            return fixed
        fixed = _tidy([fixed, (fixed[failed - 1] + fixed[failed]) / 2], integrand.low, integrand.high)
    if (np.abs(fine - coarse)[0] > 1e-4 * total[0]).any():
        raise InputError(f"its integral does not converge near {fixed[failed[0]]:g}. Leave that out of the range.")
    return fixed


@np.errstate(all="ignore")
def integral(integrand: Integrand, accuracy: Accuracy, *, may_move: bool) -> Expr:
    """Return the integral of each row. Unless the nodes `may_move`, they are numbers."""
    low, high = integrand.low, integrand.high
    cuts, moving = [_even_cuts(low, high, accuracy.panels)], []
    for feature, position, width in _relevant(integrand, accuracy):
        is_by_row = max(feature.position.size, feature.width.size) > 1
        if may_move and len(position) > 1:
            moving += [feature.position + feature.width * knot for knot in feature.knots]
        elif is_by_row:
            moving += [ex.constant(position[0] + width[0] * knot) for knot in feature.knots]
        else:
            cuts.append(_fixed_cuts(feature, position, width, accuracy))
    edges = _with_cuts(_refined(integrand, accuracy, _tidy(cuts, low, high), moving), moving, integrand.rows)
    nodes, weights = _unit_rule(accuracy.order)
    terms, _ = _terms(integrand, edges, nodes)
    return _sums(terms, np.tile(weights, edges.size // integrand.rows - 1))


def _fixed_cuts(feature: Feature, position: Array, width: Array, accuracy: Accuracy) -> Array:
    """Return a feature's cuts at the start. A peak that can move by more than its width gets cuts along its path."""
    cuts = position[0] + width[0] * feature.knots
    path, step = position[np.isfinite(position)], accuracy.core[0] * abs(float(width[0, 0]))
    if feature.kind != "peak" or not np.ptp(path) > step > 0:
        return cuts
    ends = path.min() - 2 * step, path.max() + 2 * step
    along = _even_cuts(*ends, min(int((ends[1] - ends[0]) / step) + 1, _MOST_ALONG_A_PATH))
    return np.concatenate([cuts[(cuts < ends[0]) | (cuts > ends[1])], along])


Panels: TypeAlias = tuple[Array, Array]  # all edges, and those among them at which the function may jump


@np.errstate(all="ignore")
def panels(integrand: Integrand, accuracy: Accuracy, given: Array) -> Panels:
    """Return fixed panels that resolve a function, with the `given` edges among them."""
    low, high = integrand.low, integrand.high
    cuts, steps = [_even_cuts(low, high, accuracy.panels)], [given]
    for feature, position, width in _relevant(integrand, accuracy):
        if feature.kind != "kink":
            is_exact = feature.kind == "step" and len(position) == 1
            (steps if is_exact else cuts).append(_fixed_cuts(feature, position, width, accuracy))
    return _refined(integrand, accuracy, _tidy(cuts + steps, low, high)), _tidy(steps, low, high)


def joined(several: Sequence[Panels]) -> Array:
    """Return few edges that keep every step, with no panel much wider than any of those that it overlaps."""
    low, high = several[0][0][[0, -1]]
    edges = _tidy([edges for edges, _ in several], low, high)
    centres = (edges[:-1] + edges[1:]) / 2
    widest = 1.2 * np.min([np.diff(own)[own.searchsorted(centres) - 1] for own, _ in several], axis=0)
    is_step = np.isin(edges, np.concatenate([steps for _, steps in several]))
    kept, allowed = [low], widest[0]
    for k in range(1, len(centres)):
        allowed = min(allowed, widest[k])
        if is_step[k] or edges[k + 1] - kept[-1] > allowed:
            kept.append(edges[k])
            allowed = widest[k]
    return np.array([*kept, high])
