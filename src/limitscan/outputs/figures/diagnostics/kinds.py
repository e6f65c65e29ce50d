"""Every kind of figure of the fit diagnostics."""

from collections.abc import Iterator

from limitscan.outputs.figures.diagnostics import (
    breakdown,
    correlations,
    envelope,
    goodness,
    impacts,
    injection,
    profile,
    pulls,
    yields,
)
from limitscan.outputs.figures.diagnostics.diagnosed import drawn_results
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.findings import Findings


def plots(findings: Findings) -> Iterator[Plot]:
    for result in drawn_results(findings):
        for kind in (yields, pulls, impacts, breakdown, correlations, profile, envelope, goodness, injection):
            yield from kind.plots(result)
