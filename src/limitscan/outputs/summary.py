"""A run's result in words."""

from collections.abc import Iterator
from itertools import groupby, islice

import numpy as np

from limitscan.outputs.diagnostics import diagnostics_results
from limitscan.outputs.exclusions import Exclusion
from limitscan.outputs.findings import Findings
from limitscan.outputs.limits import Limits
from limitscan.outputs.other_results import other_results
from limitscan.outputs.ranges import Range
from limitscan.outputs.text import number
from limitscan.words import counted

_MOST_LISTED = 6  # results, points or slices; the tables have them all
_MOST_RANGES = 40
_END_NOTES = {"crossing": "", "off_grid": " (edge of the scan)", "no_limit": " (next point has no limit)"}


def summary(findings: Findings) -> str:
    """Return a few lines with each result's limits and what they exclude."""
    presentation = findings.run.presentation
    blind = ", blind" if presentation.blind else ""
    lines = [f"{presentation.name}: {counted(len(findings.run.points), 'point')}{blind}"]
    for limits in findings.limits[:_MOST_LISTED]:
        failed = f", {counted(int(limits.failed.sum()), 'point')} failed" if limits.failed.any() else ""
        lines.append(f"{limits.combination}, {limits.method}: {limits.kind}{failed}")
        lines += [f"  {line}" for line in (*_limit_lines(limits), *_mu_range_lines(limits))]
        own = [exclusion for exclusion in findings.exclusions if exclusion.limits is limits]
        for _, in_view in groupby(own, key=lambda exclusion: exclusion.slice.view):
            statements = [line for exclusion in in_view for line in _exclusion_lines(exclusion)]
            lines += [f"  {line}" for line in _first(statements, 2 * _MOST_LISTED, "exclusions.parquet")]
    if len(findings.limits) > _MOST_LISTED:
        lines.append(f"and {len(findings.limits) - _MOST_LISTED} more in report.html")
    for heading, found, table in islice(_without_limits(findings), _MOST_LISTED):
        lines += [heading, *(f"  {line}" for line in _first(found, 2 * _MOST_LISTED, table))]
    return "\n".join(lines) + "\n"


def headline(findings: Findings) -> str:
    """Return the main result in a sentence."""
    if not findings.limits:
        for heading, lines, _ in _without_limits(findings):
            return f"{heading}: {'; '.join(lines[:3]) or 'no point has a result'}."
        return f"{counted(len(findings.run.points), 'point')} scanned."
    limits = findings.limits[0]
    for exclusion in findings.exclusions:
        if exclusion.limits is limits and exclusion.margins:
            return f"At {limits.level}, {_statement(exclusion)}."
    return f"{limits.kind}: {'; '.join(_limit_lines(limits)) or 'no point has a result'}."


def _without_limits(findings: Findings) -> Iterator[tuple[str, list[str], str]]:
    yield from other_results(findings)
    yield from diagnostics_results(findings.run)


def _first(lines: list[str], most: int, table: str) -> list[str]:
    return lines if len(lines) <= most else [*lines[: most - 1], f"and {len(lines) - most + 1:,} more in {table}"]


def _limit_lines(limits: Limits) -> Iterator[str]:
    run = limits.run
    points = np.flatnonzero(limits.present & ~limits.failed)
    symbol = "CLs" if limits.tests_only else "μ" if run.presentation.quantity is None else "limit"
    values = {curve: limits.in_quantity(limits.values(curve)) for curve in ("observed", "expected", "observed_lower")}
    curves = [curve for curve in ("observed", "expected") if limits.has(curve)]

    def amount(value: float) -> str:
        return f"{number(value)} {limits.unit}".strip()

    def at(point: int) -> str:
        return run.describe(run.coordinates(point))

    if len(points) <= _MOST_LISTED:
        for point in points.tolist():
            parts = {curve: amount(values[curve][point]) for curve in curves}
            if not np.isnan(lower := values["observed_lower"][point]):
                parts["observed"] = f"{number(lower)} to {parts['observed']}"
            if limits.rows["status"].iloc[point] == "empty":
                parts["observed"] = "none (the interval is empty)"
            listed = ", ".join(map(" ".join, parts.items()))
            yield ": ".join(filter(None, [at(point), f"{symbol} {listed}"]))
        return
    for curve in ["observed_lower"] if limits.is_lower_limit else curves:
        finite = points[np.isfinite(values[curve][points])]
        span = "is nowhere finite"
        if len(finite):
            ends = finite[[values[curve][finite].argmin(), values[curve][finite].argmax()]]
            span = "from " + " to ".join(f"{amount(values[curve][point])} ({at(point)})" for point in ends)
        without = len(points) - len(finite) if len(finite) else 0
        yield f"{curve.replace('_', ' ')} {symbol} {span}" + (
            f"; no finite one at {counted(without, 'point')}" if without else ""
        )


def _mu_range_lines(limits: Limits) -> list[str]:
    table, run = limits.excluded_mu, limits.run
    ranges: dict[tuple[int, str], list[str]] = {}
    for point, curve, low, high in table[table["curve"].isin(["observed", "expected"])].itertuples():
        ranges.setdefault((point, curve), []).append(f"{number(low)} to {number(high)}")
    lines = [
        f"{run.describe(run.coordinates(point))}: {curve} excluded μ {' and '.join(found)}".removeprefix(": ")
        for (point, curve), found in ranges.items()
    ]
    return _first(lines, 2 * _MOST_LISTED, "excluded_mu.parquet")


def _exclusion_lines(exclusion: Exclusion) -> Iterator[str]:
    if exclusion.margins:
        yield _statement(exclusion)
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


def _statement(exclusion: Exclusion) -> str:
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
        reaches.append(f"{name} up to {part.run.with_unit(name, number(highest, 4))}{note}")
    return f"{share}, with {' and '.join(reaches)}"


def _ranges(exclusion: Exclusion, ranges: list[Range]) -> str:
    if not ranges:
        return "nowhere"
    run, axis = exclusion.slice.run, str(exclusion.axis)
    described = [
        f"from {number(low, 4)}{_END_NOTES[low_end]} to {run.with_unit(axis, number(high, 4))}{_END_NOTES[high_end]}"
        for low, high, low_end, high_end in ranges
    ]
    return f"for {axis} {', '.join(_first(described, _MOST_RANGES, 'exclusions.parquet'))}"
