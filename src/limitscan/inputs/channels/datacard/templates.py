"""One process's histograms to its template: the yields, the morphs, and the effect of each morph on the total."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limitscan.model.reproducible import log, power
from limitscan.model.spec import Array, Morphs

# Combine keeps each bin of a template at least this full, so that an event in an empty bin is not impossible.
FLOOR = 1e-9
# It also leaves out a shape's effect on the total where that is smaller than this.
_NEGLIGIBLE = 1e-3
_ROUNDING = 1e-13


class Variation(NamedTuple):
    """The histograms at parameter = ±1 / `scale`."""

    parameter: str
    scale: float
    down: Array
    up: Array


def effect_on_total(nominal: Array, variation: Variation) -> tuple[float, float] | None:
    """Return the factors on the process's total at parameter = -1 and +1."""
    down, up = variation.down.sum() / nominal.sum(), variation.up.sum() / nominal.sum()
    if abs(down - 1) < _NEGLIGIBLE and abs(up - 1) < _NEGLIGIBLE:
        return None
    return (down, up) if variation.scale == 1 else (power(down, variation.scale), power(up, variation.scale))


def morphs(
    nominal: Array, variations: Sequence[Variation], *, unit: float, logarithmic: bool, keep_totals: bool
) -> Morphs | None:
    """Return the morphs of the template `unit * nominal`. Each variation is scaled to its total, unless `keep_totals`.

    Combine moves a template by (sx / 2) [(up - down) + h(sx / w) (up + down)], for the differences (or the logarithms
    of the ratios) up and down from the nominal, the scale s, and w = min(1, the process's smallest s).
    """
    if not variations:
        return None

    def change(varied: Array) -> Array:
        if not keep_totals:
            varied *= nominal.sum() / varied.sum(axis=1, keepdims=True)
        if logarithmic:
            return log(np.divide(varied, nominal, out=np.ones_like(varied), where=(varied > 0) & (nominal > 0)))
        return (varied - nominal) * unit

    up, down = change(np.array([v.up for v in variations])), change(np.array([v.down for v in variations]))
    scales = np.array([variation.scale for variation in variations])
    noise = _ROUNDING * (1 if logarithmic else np.abs(unit * nominal))
    moves = np.flatnonzero(((np.abs(up) > noise) | (np.abs(down) > noise)).any(axis=1))
    if not len(moves):
        return None
    names = tuple(variations[row].parameter for row in moves.tolist())
    half = scales[:, np.newaxis] / 2
    steepness = scales / min(1.0, scales.min())
    return Morphs(names, (half * (up - down))[moves], (half * (up + down))[moves], steepness[moves])
