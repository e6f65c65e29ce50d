"""One process's histograms to its template: the yields, the morphs, and the effect of each morph on the total."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from limitscan.model.reproducible import log, power
from limitscan.model.spec import Array, Morphs

# Combine keeps each bin of a template at least this full, so that an event in an empty bin is not impossible.
FLOOR = 1e-9
# It also leaves out a shape's effect on the total where that is smaller than this.
_NEGLIGIBLE = 1e-3
_ROUNDING = 1e-13


class Variations(NamedTuple):
    """For each of some parameters, the histograms at parameter = ±1 / its scale, by parameter and bin."""

    parameters: list[str]
    scales: list[float]
    down: Array
    up: Array


def effects_on_total(nominal: Array, variations: Variations) -> Iterator[tuple[str, tuple[float, float]]]:
    """Yield each parameter that changes the process's total, with the factors at -1 and +1."""
    downs, ups = ((varied.sum(axis=1) / nominal.sum()).tolist() for varied in (variations.down, variations.up))
    for name, scale, down, up in zip(variations.parameters, variations.scales, downs, ups, strict=True):
        if abs(down - 1) >= _NEGLIGIBLE or abs(up - 1) >= _NEGLIGIBLE:
            yield name, (down, up) if scale == 1 else (power(down, scale), power(up, scale))


def morphs(
    nominal: Array, variations: Variations, *, unit: float, logarithmic: bool, keep_totals: bool
) -> Morphs | None:
    """Return the morphs of the template `unit * nominal`. Each variation is scaled to its total, unless `keep_totals`.

    Combine moves a template by (sx / 2) [(up - down) + h(sx / w) (up + down)], for the differences (or the logarithms
    of the ratios) up and down from the nominal, the scale s, and w = min(1, the process's smallest s).
    """
    if not variations.parameters:
        return None

    def change(varied: Array) -> Array:
        if not keep_totals:
            varied = varied * (nominal.sum() / varied.sum(axis=1, keepdims=True))
        if logarithmic:
            return log(np.divide(varied, nominal, out=np.ones_like(varied), where=(varied > 0) & (nominal > 0)))
        return (varied - nominal) * unit

    up, down, scales = change(variations.up), change(variations.down), np.array(variations.scales)
    noise = _ROUNDING * (1 if logarithmic else np.abs(unit * nominal))
    moves = np.flatnonzero(((np.abs(up) > noise) | (np.abs(down) > noise)).any(axis=1))
    if not len(moves):
        return None
    names = tuple(variations.parameters[row] for row in moves.tolist())
    half = scales[:, np.newaxis] / 2
    steepness = scales / min(1.0, scales.min())
    return Morphs(names, (half * (up - down))[moves], (half * (up + down))[moves], steepness[moves])
