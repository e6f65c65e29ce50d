"""The test statistic's distribution under both hypotheses at one point, with the two tail areas."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.drawing.layout import end_at_one
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.drawing.style import COLOURS
from limitscan.outputs.figures.frames.per_point import point_plots, steps
from limitscan.outputs.findings import Findings
from limitscan.outputs.limits import Limits
from limitscan.outputs.results import column
from limitscan.outputs.text import number


def plots(findings: Findings) -> Iterator[Plot]:
    caption = (
        "The test statistic in toys with and without signal; the hatched tails are at least as extreme as the data"
    )
    return point_plots(findings, findings.limits, "statistic", caption, _draw, table="distributions", calculator="toys")


def _symbol(limits: Limits, goes_negative: bool) -> str:
    if limits.settings["method"] == "fc":
        return r"$\tilde{t}_\mu$"
    # With interference CLs uses the ratio Q whatever the settings say. Only its logarithm has both signs.
    return r"$-2\,\ln\,Q$" if goes_negative or limits.settings.get("statistic", "lhc") != "lhc" else r"$\tilde{q}_\mu$"


def _draw(limits: Limits, point: int, rows: pd.DataFrame, ax: Axes) -> None:
    mu = column(rows, "mu")[0]
    rows = rows[rows["mu"] == mu].sort_values("q_low")
    low, high, observed = column(rows, "q_low"), column(rows, "q_high"), column(rows, "q_observed")[0]
    is_cls = limits.settings["method"] == "cls"
    hypotheses = (
        ("signal", rf"Signal + background, $\mu$ = {number(mu)}", r"CL$_\mathrm{s+b}$", COLOURS[0], "-", "////"),
        ("background", "Background only", r"CL$_\mathrm{b}$", COLOURS[1], "--", "\\\\\\\\"),
    )
    both = np.concatenate([column(rows, "signal"), column(rows, "background")])
    bottom = max(both[both > 0].min(), 1e-5) / 2
    for key, label, tail, colour, dashes, hatch in hypotheses:
        x, y = steps(low, high, column(rows, key))
        y = np.maximum(y, bottom / 2)
        ax.plot(x, y, label=label, color=colour, ls=dashes)
        if np.isfinite(observed) and (is_cls or key == "signal"):
            style: dict[str, Any] = {"facecolor": "none", "edgecolor": colour, "hatch": hatch, "lw": 0}
            ax.fill_between(np.maximum(x, observed), bottom / 2, y, label=tail if is_cls else "$p$-value", **style)
    if np.isfinite(observed):
        ax.plot([observed] * 2, [bottom, np.nanmax(both)], label="Observed", color="black", lw=2)
    left, right = np.fmin(low[0], observed), np.fmax(high[-1], observed)
    ax.set(xlabel=_symbol(limits, high[0] < -0.01), ylabel="Probability per bin", yscale="log")
    ax.set(xlim=(left - 0.02 * (right - left), right + 0.02 * (right - left)), ylim=(bottom, 1))
    end_at_one(ax)
