"""The distribution of -2 ln Q under each of two signals at one point, and their separation along an axis."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.drawing.labels import label_of
from limitscan.outputs.figures.drawing.layout import end_at_one
from limitscan.outputs.figures.drawing.plot import Plot, panel_plot
from limitscan.outputs.figures.drawing.style import COLOURS
from limitscan.outputs.figures.frames.line_frame import LineFrame
from limitscan.outputs.figures.frames.per_point import point_plots, steps
from limitscan.outputs.findings import Findings
from limitscan.outputs.results import Results, column
from limitscan.outputs.slices import Slice
from limitscan.outputs.text import number


def plots(findings: Findings) -> Iterator[Plot]:
    caption = "−2 ln Q under each hypothesis; the hatched tails are at least as much like the other one as the data"
    tests = Results.read(findings.run, "two_hypotheses")
    for test in tests:
        if test.combination == tests[0].combination:
            yield from point_plots(findings, [test], "hypotheses", caption, _draw, table="hypothesis_distributions")
    for line, test in findings.panels(tests, planes=False):
        if len(line.points) > 1:
            caption = "The significance with which each hypothesis is rejected"
            yield panel_plot("separation", caption, line, test, partial(_draw_separation, line, test))


def _name(test: Results, hypothesis: str) -> str:
    return " + ".join(label_of(test.run, signal) for signal in test.settings[hypothesis])


def _draw(test: Results, point: int, rows: pd.DataFrame, ax: Axes) -> None:
    low, high, observed = column(rows, "q_low"), column(rows, "q_high"), test.values("q_observed")[point]
    top = max(column(rows, "baseline").max(), column(rows, "alternative").max())
    sides = (("baseline", np.minimum, COLOURS[0], "-", "////"), ("alternative", np.maximum, COLOURS[1], "--", "\\" * 4))
    for key, cut, colour, dashes, hatch in sides:
        x, y = steps(low, high, column(rows, key))
        ax.plot(x, y, label=_name(test, key), color=colour, ls=dashes)
        if np.isfinite(observed):
            label = f"$p$ = {number(test.values(f'p_{key}')[point], 2)}"
            ax.fill_between(cut(x, observed), y, label=label, facecolor="none", edgecolor=colour, hatch=hatch, lw=0)
    if np.isfinite(observed):
        ax.plot([observed] * 2, [0, 0.7 * top], label="Observed", color="black", lw=2)
    ax.set(xlabel=r"$-2\,\ln\,Q$", ylabel="Probability per bin", ylim=(0, 1.08 * top))
    if top > 0.5:  # with room for the legend, the axis would pass 1
        end_at_one(ax)
    ax.margins(x=0.02)


def _draw_separation(line: Slice, test: Results, ax: Axes) -> None:
    frame, points = LineFrame(ax, [line]), line.points[test.present[line.points]]
    for key, expected, colour in (
        ("alternative", "expected_significance", COLOURS[1]),
        ("baseline", "expected_significance_baseline", COLOURS[0]),
    ):
        against = f"Against {_name(test, key)}"
        if test.has(f"significance_{key}"):
            frame.curve(points, test.values(f"significance_{key}"), label=f"{against}, observed", color=colour)
        frame.curve(points, test.values(expected), label=f"{against}, expected", color=colour, ls="--", lw=1.3)
    ax.set(ylabel=r"Significance [$\sigma$]", ylim=(-0.02 * ax.get_ylim()[1], None))
    frame.flag_failed(points[test.failed[points]])
