"""Where an unbinned channel is integrated. Asimov data and toys sit on these nodes, so they resolve every peak."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from limitscan.model.rows import quadrature
from limitscan.model.spec import Array

_NODES_A_PANEL = 3
_CORE = 5  # widths, and standard deviations of the position, on either side of a peak
_GROWTH = 1.4  # of panels in a peak's tails
_MOST_IN_CORE = 1000  # panels on either side
_RATIO = 1.2  # of the ends of a panel, for power laws


class Outline(NamedTuple):
    """Where a peak is, for placing windows and nodes: its finest detail, and how far it may move, at 1σ."""

    position: float
    detail: float
    movement: float


def _growing(start: float, ratio: float, end: float) -> Array:
    """Return a geometric series, up to its first term that reaches `end`."""
    terms = [start]
    while terms[-1] < end:
        terms.append(terms[-1] * ratio)
    return np.array(terms)


def _around(peak: Outline, reach: float) -> Array:
    count = int(np.ceil(_CORE * (1 + peak.movement / peak.detail)))
    core = np.linspace(0, count * peak.detail, min(count, _MOST_IN_CORE) + 1)
    tail = _growing(core[-1], _GROWTH, reach)[1:]
    offsets = np.concatenate([core, tail])
    return peak.position + np.concatenate([-offsets[:0:-1], offsets])


def place_nodes(low: float, high: float, panels: int, peaks: Iterable[Outline], steps: Array) -> tuple[Array, Array]:
    """Return the nodes' positions and weights. `steps` are where a template jumps or a blinded range ends."""
    cuts = [np.linspace(low, high, panels + 1), steps]
    if low > 0 and panels > 1:
        rising = _growing(low, _RATIO, high)[:-1]
        cuts.append(rising[rising * (_RATIO - 1) < (high - low) / panels])
    cuts += [_around(peak, max(high - peak.position, peak.position - low)) for peak in peaks]
    edges = np.unique(np.clip(np.concatenate(cuts), low, high))
    edges = edges[np.diff(edges, prepend=-np.inf) > 1e-9 * (high - low)]
    edges[-1] = high
    # Templates alone are constant between their steps.
    positions, weights = quadrature(edges[:-1], edges[1:], _NODES_A_PANEL if panels > 1 else 1)
    return positions.T.ravel(), weights.T.ravel()
