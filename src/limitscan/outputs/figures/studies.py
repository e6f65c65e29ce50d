"""Studies of the method itself: the bias and the order of a background function, and the coverage."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from limitscan.outputs.figures.drawing.labels import label_of
from limitscan.outputs.figures.drawing.layout import end_at_one
from limitscan.outputs.figures.drawing.plot import Plot, panel_plot
from limitscan.outputs.figures.drawing.style import COLOURS, MARKERS, THEORY_COLOURS
from limitscan.outputs.figures.frames.line_frame import LineFrame
from limitscan.outputs.figures.frames.per_point import point_plots
from limitscan.outputs.findings import Findings
from limitscan.outputs.results import Results, column
from limitscan.outputs.slices import Slice
from limitscan.outputs.text import number

_ACCEPTED_PULL = 0.14  # a bias that adds 1% to the uncertainty, in quadrature
_LOWEST_P = 1e-6


def plots(findings: Findings) -> Iterator[Plot]:
    run, studies = findings.run, Results.read(findings.run, "bias")
    lines = [(line, one) for line, one in findings.panels(studies, planes=False) if one.has("median_pull")]
    for line, study in lines or _through_their_points(findings, studies):
        caption = "The fitted μ less the injected one, over its error, in data that follow another background function"
        injected = rf"Injected $\mu$ = {number(study.settings['inject'])}"
        yield panel_plot("bias", caption, line, study, partial(_draw_bias, line, study), injected)
    for name, caption, draw, table in (
        ("f_test", "The p-value of the improvement from each order to the next", _draw_orders, "f_test_orders"),
        ("coverage", "How often a true signal is excluded", _draw_coverage, "excluded_share"),
    ):
        yield from point_plots(findings, Results.read(run, name), name, caption, draw, table=table, least_rows=1)


def _through_their_points(findings: Findings, studies: list[Results]) -> Iterator[tuple[Slice, Results]]:
    """Yield a line for each study that was made only at points which no view's line passes through."""
    for study in studies:
        for view in findings.views[:1] if study.has("median_pull") else ():
            lines = findings.slices(view.model_copy(update={"y": None, "where": {}, "overlay": None, "name": None}))
            yield max(lines, key=lambda line: study.answered[line.points].sum()), study


def _draw_bias(line: Slice, study: Results, ax: Axes) -> None:
    frame, points = LineFrame(ax, [line]), line.points[study.present[line.points]]
    pull, error, asimov = (study.values(name) for name in ("median_pull", "pull_error", "asimov_pull"))
    reach = 1.15 * np.nanmax([0.5, *(np.abs(pull) + error)[points], *np.abs(asimov[points])])
    ax.set(ylim=(-reach, reach), ylabel=r"$(\hat{\mu} - \mu)\,/\,\sigma_\mu$")
    ax.axhspan(-_ACCEPTED_PULL, _ACCEPTED_PULL, color="0.9", zorder=0, label=f"± {_ACCEPTED_PULL}")
    ax.axhline(0, color="0.4", lw=0.7)
    ax.vlines(frame.x[points], (pull - error)[points], (pull + error)[points], color="black", lw=1)
    frame.marks(points, pull, label="Median of toys", color="black", marker="o")
    frame.curve(points, asimov, label="Asimov data", color=COLOURS[0], ls="--")
    frame.flag_failed(points[study.failed[points]])


def _draw_orders(test: Results, point: int, rows: pd.DataFrame, ax: Axes) -> None:
    alpha, p_values = test.settings["alpha"], np.maximum(column(rows, "p_value"), _LOWEST_P)
    for index, channel in enumerate(rows["channel"].unique()):
        own, colour = (rows["channel"] == channel).to_numpy(), COLOURS[index % len(COLOURS)]
        label, marker = f" {label_of(test.run, channel)}", MARKERS[index % len(MARKERS)]
        ax.plot(
            column(rows, "order")[own], p_values[own], marker=marker, ms=6, label=label, clip_on=False, color=colour
        )
    ax.axhline(alpha, color=THEORY_COLOURS[0], lw=1, ls="--", label=f"Enough above {alpha:g}")
    ax.set(xlabel="Order", ylabel="$p$-value of the next order's gain", yscale="log")
    ax.set(xlim=(rows["order"].min() - 0.5, rows["order"].max() + 0.5), ylim=(np.nanmin([alpha, *p_values]) / 3, 1))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.xaxis.minorticks_off()
    end_at_one(ax)


def _draw_coverage(study: Results, point: int, rows: pd.DataFrame, ax: Axes) -> None:
    mu, alpha, top = column(rows, "mu"), 1 - study.cl, 0.0
    for name, label, colour, marker in (
        ("asymptotic", "Asymptotic formulae", "black", "o"),
        ("toys", "Toys", COLOURS[0], "s"),
    ):
        share, error = column(rows, name), column(rows, f"{name}_error")
        x, top = mu + 0.006 * mu.max() * (1 if name == "toys" else -1), max(top, (share + error).max())
        ax.vlines(x, share - error, share + error, color=colour, lw=1)
        ax.plot(x, share, marker, color=colour, ms=5, label=label)
    ax.axhline(alpha, color=THEORY_COLOURS[0], lw=1, ls="--", label=f"1 − CL = {alpha:.6g}")
    ax.set(xlabel=r"True signal strength $\mu$", ylabel=r"Share of experiments that exclude it")
    ax.set(xlim=(0, 1.08 * mu.max()), ylim=(0, 1.1 * max(top, alpha)))
    if top > 0.5:
        end_at_one(ax)
