"""A run's result in words."""

from collections.abc import Iterator
from itertools import groupby, islice

from limitscan.outputs.documents.summary.diagnostics import diagnostics_results
from limitscan.outputs.documents.summary.exclusions import exclusion_lines, statement
from limitscan.outputs.documents.summary.limits import limit_lines, mu_range_lines
from limitscan.outputs.documents.summary.listing import MOST_LISTED, first_lines, heading_of
from limitscan.outputs.documents.summary.others import other_results
from limitscan.outputs.documents.summary.regions import region_results
from limitscan.outputs.exclusions.refinement import wishes
from limitscan.outputs.findings import Findings
from limitscan.outputs.text import percent
from limitscan.words import counted


def summary(findings: Findings) -> str:
    """Return a few lines with each result's limits and what they exclude."""
    presentation = findings.run.presentation
    blind = ", blind" if presentation.blind else ""
    lines = [f"{presentation.name}: {counted(len(findings.run.points), 'point')}{blind}"]
    lines += [*presentation.notes, *_refinement(findings)]
    for limits in findings.limits[:MOST_LISTED]:
        lines.append(heading_of(limits, limits.kind))
        lines += [f"  {line}" for line in (*limit_lines(limits), *mu_range_lines(limits))]
        own = [exclusion for exclusion in findings.exclusions if exclusion.limits is limits]
        for _, in_view in groupby(own, key=lambda exclusion: exclusion.slice.view):
            statements = [line for exclusion in in_view for line in exclusion_lines(exclusion)]
            lines += [f"  {line}" for line in first_lines(statements, "exclusions.parquet")]
    if len(findings.limits) > MOST_LISTED:
        lines.append(f"and {len(findings.limits) - MOST_LISTED} more in report.html")
    for view in findings.views if findings.limits else ():
        if view.y and (drawn := len(findings.drawn_slices(view))) < (planes := len(findings.slices(view))):
            lines.append(
                f"{drawn} of {planes} planes of {view.x} and {view.y} are worked out. For more, see figures.views"
            )
    for heading, found, table in islice(_without_limits(findings), MOST_LISTED):
        lines += [heading, *(f"  {line}" for line in first_lines(found, table))]
    return "\n".join(lines) + "\n"


def _refinement(findings: Findings) -> Iterator[str]:
    run = findings.run
    if refine := run.presentation.refine:
        added = f"refine added {counted(len(run.presentation.added), 'point')}"
        advice = ": raise max_points" if len(run.points) >= refine["max_points"] else ""
        unknown = f", but some edges are not yet known to {percent(refine['tolerance'])} of their axis{advice}"
        yield added + (unknown if wishes(findings, refine["tolerance"]) else "")


def headline(findings: Findings) -> str:
    """Return the main result in a sentence."""
    if not findings.limits:
        for heading, lines, _ in _without_limits(findings):
            return f"{heading}: {'; '.join(lines[:3]) or 'no point has a result'}."
        return f"{counted(len(findings.run.points), 'point')} scanned."
    limits = findings.limits[0]
    for exclusion in findings.exclusions:
        if exclusion.limits is limits and exclusion.margins:
            return f"At {limits.level}, {statement(exclusion)}."
    return f"{limits.kind}: {'; '.join(limit_lines(limits)) or 'no point has a result'}."


def _without_limits(findings: Findings) -> Iterator[tuple[str, list[str], str]]:
    yield from region_results(findings.run)
    yield from other_results(findings.run)
    yield from diagnostics_results(findings.run)
