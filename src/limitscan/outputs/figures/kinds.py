"""Every kind of figure."""

from dataclasses import replace

from limitscan.outputs.figures import (
    best_expected,
    contours,
    discovery,
    limit_curve,
    limit_distribution,
    limit_map,
    model_independent,
    overlay,
    p_values,
    posterior,
    regions,
    statistic,
    studies,
    two_hypotheses,
)
from limitscan.outputs.figures.diagnostics import kinds as diagnostics
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.findings import Findings
from limitscan.outputs.text import file_names

# In the order of the report.
FIGURES = (
    contours,
    limit_curve,
    overlay,
    limit_map,
    best_expected,
    regions,
    p_values,
    statistic,
    limit_distribution,
    posterior,
    discovery,
    two_hypotheses,
    model_independent,
    studies,
    diagnostics,
)


def all_plots(findings: Findings) -> list[Plot]:
    """Return a run's figures, not yet drawn, each named as its files are."""
    plots = [plot for kind in FIGURES for plot in kind.plots(findings)]
    names = file_names((plot.name for plot in plots), longest=120)
    return [replace(plot, name=name) for plot, name in zip(plots, names, strict=True)]
