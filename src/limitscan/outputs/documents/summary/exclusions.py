"""Exclusions in words."""

from collections.abc import Iterator

import numpy as np

from limitscan.outputs.documents.summary.listing import MOST_LISTED, first_lines
from limitscan.outputs.exclusions.ranges import Range
from limitscan.outputs.exclusions.theories import Exclusion
from limitscan.outputs.text import digits_apart, number
from limitscan.words import counted

_MOST_RANGES = 40
_END_NOTES = {"crossing": "", "off_grid": " (edge of the scan)", "no_limit": " (next point has no limit)"}


def exclusion_lines(exclusion: Exclusion) -> Iterator[str]:
    if exclusion.margins:
        yield statement(exclusion)
    if len(places := exclusion.points_needed):
        run, names = exclusion.slice.run, exclusion.slice.view.drawn
        listed = [f"({number(x, run.digits(names[0], 3))}, {number(y, run.digits(names[1], 3))})" for x, y in places]
        near = ", ".join(listed[:MOST_LISTED]) + ", ..." * (len(listed) > MOST_LISTED)
        yield f"  a gap in the points is left out: add points near ({', '.join(names)}) = {near}"
    if exclusion.slice.is_plane and exclusion.ranges:
        yield from _edge_lines(exclusion)


def _edge_lines(exclusion: Exclusion) -> Iterator[str]:
    """Yield the excluded ranges of a plane's y at each x."""
    curves = [curve for curve in ("observed", "expected") if curve in exclusion.ranges]
    by_place: dict[str, dict[str, list[Range]]] = {}
    off_grid = 0
    for curve in curves:
        for fixed, found in exclusion.ranges[curve]:
            by_place.setdefault(exclusion.slice.run.describe(fixed), {}).setdefault(curve, []).append(found)
            off_grid += (found.low_end, found.high_end).count("off_grid")
    if off_grid:
        yield f"  {counted(off_grid, 'edge')} off the grid: scan a wider range of {exclusion.axis}"
    for place, ranges in by_place.items():
        described = (f"{curve} {_ranges(exclusion, ranges.get(curve, []))}" for curve in curves)
        yield f"  {place}: {'; '.join(described)}"


def statement(exclusion: Exclusion) -> str:
    """Return a clause such as `SSM is excluded for mass 500 to 2450 GeV (expected: mass 500 to 2380 GeV)`."""
    run = exclusion.slice.run
    subject = exclusion.theory if exclusion.theory in run.presentation.theories else "μ = 1"
    place = f" at {run.describe(exclusion.slice.fixed)}" if exclusion.slice.fixed else ""
    extents = {curve: _extent(exclusion, curve) for curve in ("observed", "expected") if curve in exclusion.margins}
    if len(exclusion.slice.points) == 1:
        verdicts = {"observed": "is {}excluded", "expected": "is {}expected to be excluded"}
        said = (verdicts[curve].format("not " * (extent == "nowhere")) for curve, extent in extents.items())
        return f"{subject}{place} {' and '.join(said)}"
    if "observed" not in extents:
        return f"{subject}{place} is expected to be excluded {extents.get('expected', 'nowhere')}"
    expected = f"; expected {extents['expected']}" if "expected" in extents else ""
    return f"{subject}{place} is excluded {extents['observed']}{expected}"


def _extent(exclusion: Exclusion, curve: str) -> str:
    part = exclusion.slice
    margin = exclusion.margins[curve][part.points]
    if not (margin > 0).any():
        return "nowhere"
    if not part.is_plane and exclusion.axis:
        return _ranges(exclusion, [found for _, found in exclusion.ranges[curve]])
    share = f"at {(margin > 0).sum():,} of {counted(int((~np.isnan(margin)).sum()), 'point')}"
    area = exclusion.area(curve)
    if not area:
        return share
    reaches = []
    for name, highest in zip(part.view.drawn, np.max(area.vertices, axis=0), strict=True):
        at_edge = np.isclose(highest, part.values(name).max(), rtol=1e-9, atol=0)
        note = _END_NOTES["off_grid"] if at_edge else ""
        reaches.append(f"{name} up to {part.run.with_unit(name, number(highest, part.run.digits(name, 4)))}{note}")
    return f"{share}, with {' and '.join(reaches)}"


def _ranges(exclusion: Exclusion, ranges: list[Range]) -> str:
    if not ranges:
        return "nowhere"
    run, axis = exclusion.slice.run, str(exclusion.axis)
    digits = digits_apart((end for found in ranges for end in (found.low, found.high)), run.digits(axis, 4))
    described = [
        f"from {number(low, digits)}{_END_NOTES[low_end]} "
        f"to {run.with_unit(axis, number(high, digits))}{_END_NOTES[high_end]}"
        for low, high, low_end, high_end in ranges
    ]
    return f"for {axis} {', '.join(first_lines(described, 'exclusions.parquet', _MOST_RANGES))}"
