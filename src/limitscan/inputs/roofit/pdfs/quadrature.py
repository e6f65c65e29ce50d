"""Gauss-Legendre integrals over one observable, which stay right while a fit moves the parameters.

Panels are cut at the function's features. A cut at a feature that depends on parameters moves with them. Panels
are then halved until the integral has converged, at the starting values and at probes around them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from limitscan.config.caps import MAX_QUADRATURE_NODES
from limitscan.errors import InputError
from limitscan.inputs.roofit.pdfs.features import Feature
from limitscan.inputs.roofit.pdfs.variables import probes, tried
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.programs import run
from limitscan.model.rows import quadrature
from limitscan.model.spec import Array, Integers, Parameter

_NARROW = 1 / 16  # of the range: a wider peak needs no cuts of its own
_MOST_HALVINGS, _MOST_FOR_PROBES = 60, 8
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


class _Cuts(NamedTuple):
    """A feature with its `knots` set, and its positions and widths by probe and row."""

    feature: Feature
    position: Array
    width: Array

    def expressions(self) -> list[Expr]:
        return [self.feature.position + self.feature.width * knot for knot in self.feature.knots]


def _relevant(integrand: Integrand, accuracy: Accuracy) -> Iterator[_Cuts]:
    """Yield each distinct feature that can matter."""
    low, high, seen = integrand.low, integrand.high, set()
    for feature in integrand.features:
        values = tried(ex.stack([feature.position, feature.width]), integrand.parameters)
        position, width = np.broadcast_arrays(*np.hsplit(values, [feature.position.size]))
        key = feature.kind, values.astype(np.float32).tobytes(), feature.knots.tobytes()
        if key in seen:
            continue
        seen.add(key)
        size, distance = np.abs(width), np.maximum(low - position, position - high)
        if feature.kind == "peak":
            matters = (size > _ROUNDING * (high - low)) & (size < _NARROW * (high - low)) & (distance < 5 * size)
            if matters.any():
                knots = _offsets(accuracy, (high - low) / size[matters].max())
                yield _Cuts(feature._replace(knots=knots), position, width)
        elif len(feature.knots) > 1 or (distance < (high - low) * (len(values) > 1)).any():
            yield _Cuts(feature, position, width)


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


def _terms(integrand: Integrand, edges: Expr, nodes: Array) -> tuple[Expr, Expr, Expr]:
    """Return the function times the panel's width at these fractions of each panel, and the panels' ends."""
    starts = np.arange(edges.size).reshape(integrand.rows, -1)[:, :-1].ravel()
    if len(starts) * len(nodes) > MAX_QUADRATURE_NODES:
        raise InputError(f"its integral needs over {MAX_QUADRATURE_NODES:,} nodes. Smooth it, or narrow its range.")
    low, high = ex.take(edges, starts), ex.take(edges, starts + 1)
    panel = np.arange(len(starts)).repeat(len(nodes))
    width = ex.take(high - low, panel)
    x = ex.take(low, panel) + width * np.tile(nodes, len(starts))
    values = integrand.at(x, panel // (len(starts) // integrand.rows))
    return ex.operate("only_if", values * width, width) + np.zeros(len(panel)), low, high


def _sums(terms: Expr, weights: Array) -> Expr:
    """Return the weighted sum of each run of `len(weights)` terms."""
    places = np.arange(terms.size).reshape(-1, len(weights))
    return ex.linear(terms, np.arange(len(places))[:, None], places, weights, len(places))


class _Panels(NamedTuple):
    """Panels between `fixed` edges, and cuts that move or that differ from row to row."""

    fixed: Array
    moving: tuple[_Cuts, ...] = ()

    def edges(self, rows: int) -> Expr:
        return _with_cuts(self.fixed, [cut for cuts in self.moving for cut in cuts.expressions()], rows)

    def halved(self, ends: Array, at: Mapping[str, float], row: int) -> Self:
        """Return these with some panels of a row halved. One that ends at a moving cut gets another of that feature."""
        moving, is_left = [], np.ones(ends.shape[1], bool)
        for cuts in self.moving:
            feature = cuts.feature
            position, width = (run(ex.program(part), at)[row % part.size] for part in (feature.position, feature.width))
            offsets = (ends - position) / width
            is_own = is_left & np.isclose(offsets[..., None], feature.knots, rtol=1e-9, atol=1e-12).any(axis=(0, 2))
            knots = np.union1d(feature.knots, offsets[:, is_own].mean(axis=0))
            moving.append(cuts._replace(feature=feature._replace(knots=knots)))
            is_left &= ~is_own
        fixed = _tidy([self.fixed, ends[:, is_left].mean(axis=0)], self.fixed[0], self.fixed[-1])
        return self._replace(fixed=fixed, moving=tuple(moving))


@np.errstate(all="ignore")
def _refined(integrand: Integrand, accuracy: Accuracy, panels: _Panels) -> _Panels:
    """Return the panels divided until halving one no longer changes its integral, at the start or at any probe."""
    (whole, of_whole), (halves, of_halves) = _unit_rule(accuracy.order), _unit_rule(accuracy.order, 2)
    for halvings in range(_MOST_HALVINGS):
        terms, low, high = _terms(integrand, panels.edges(integrand.rows), np.append(whole, halves))
        sums = [_sums(terms, np.append(of_whole * k, of_halves * (1 - k))) for k in (0, 1)]
        program = ex.program(ex.stack([*sums, low, high]))
        settings = probes(program.names, integrand.parameters, start_only=halvings >= _MOST_FOR_PROBES)
        values = np.array([run(program, at) for at in settings]).reshape(len(settings), 4, integrand.rows, -1)
        fine, error, ends = np.abs(values[:, 0]), np.abs(values[:, 0] - values[:, 1]), values[:, 2:]
        total = fine.sum(axis=2, keepdims=True)
        excess = np.nan_to_num(error / (accuracy.tolerance * (fine + 1e-6 * total if accuracy.is_local else total)))
        excess[1:] /= accuracy.slack
        if excess.max() <= 1:
            return panels
        if panels.moving:
            probe, row, _ = np.unravel_index(excess.argmax(), excess.shape)
            failed = ends[probe, :, row][:, excess[probe, row] > 1]
            panels = panels.halved(failed, settings[probe], int(row))
        else:
            panels = panels.halved(ends[0, :, 0][:, (excess > 1).any(axis=(0, 1))], {}, 0)
    if (error[0] > 1e-4 * total[0]).any():
        place = ends[0, 0].flat[error[0].argmax()]
        raise InputError(f"its integral does not converge near {place:g}. Leave that out of the range.")
    return panels


@np.errstate(all="ignore")
def integral(integrand: Integrand, accuracy: Accuracy, *, may_move: bool) -> Expr:
    """Return the integral of each row. Unless the nodes `may_move`, they are numbers."""
    low, high = integrand.low, integrand.high
    fixed, moving = [_even_cuts(low, high, accuracy.panels)], []
    for cuts in _relevant(integrand, accuracy):
        if may_move and len(cuts.position) > 1:
            moving.append(cuts)
        elif cuts.position.shape[1] > 1:
            position, width = ex.constant(cuts.position[0]), ex.constant(cuts.width[0])
            moving.append(cuts._replace(feature=cuts.feature._replace(position=position, width=width)))
        else:
            fixed.append(_fixed_cuts(cuts, accuracy))
    edges = _refined(integrand, accuracy, _Panels(_tidy(fixed, low, high), tuple(moving))).edges(integrand.rows)
    nodes, weights = _unit_rule(accuracy.order)
    return _sums(_terms(integrand, edges, nodes)[0], np.tile(weights, edges.size // integrand.rows - 1))


def _fixed_cuts(cuts: _Cuts, accuracy: Accuracy) -> Array:
    """Return a feature's cuts at the start. A peak that can move by more than its width gets cuts along its path."""
    feature, position, width = cuts
    at_start = position[0] + width[0] * feature.knots
    path, step = position[np.isfinite(position)], accuracy.core[0] * abs(float(width[0, 0]))
    if feature.kind != "peak" or not np.ptp(path) > step > 0:
        return at_start
    ends = path.min() - 2 * step, path.max() + 2 * step
    along = _even_cuts(*ends, min(int((ends[1] - ends[0]) / step) + 1, _MOST_ALONG_A_PATH))
    return np.concatenate([at_start[(at_start < ends[0]) | (at_start > ends[1])], along])


Panels: TypeAlias = tuple[Array, Array]  # all edges, and those among them at which the function may jump


@np.errstate(all="ignore")
def panels(integrand: Integrand, accuracy: Accuracy, given: Array) -> Panels:
    """Return fixed panels that resolve a function, with the `given` edges among them."""
    low, high = integrand.low, integrand.high
    fixed, steps = [_even_cuts(low, high, accuracy.panels)], [given]
    for cuts in _relevant(integrand, accuracy):
        if cuts.feature.kind != "kink":
            is_exact = cuts.feature.kind == "step" and len(cuts.position) == 1
            (steps if is_exact else fixed).append(_fixed_cuts(cuts, accuracy))
    return _refined(integrand, accuracy, _Panels(_tidy(fixed + steps, low, high))).fixed, _tidy(steps, low, high)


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
