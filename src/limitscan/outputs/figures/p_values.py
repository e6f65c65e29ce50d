"""CLs, CLs+b and CLb, or another method's p-value, against μ at one point."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.drawing.labels import band_styles
from limitscan.outputs.figures.drawing.layout import end_at_one
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.drawing.style import COLOURS, THEORY_COLOURS
from limitscan.outputs.figures.frames.per_point import point_plots
from limitscan.outputs.findings import Findings
from limitscan.outputs.limits import CURVES, Limits
from limitscan.outputs.results import column


def plots(findings: Findings) -> Iterator[Plot]:
    return point_plots(
        findings, findings.limits, "p_values", "The p-values behind the limit, against μ", _draw, table="curves"
    )


def _draw(limits: Limits, point: int, rows: pd.DataFrame, ax: Axes) -> None:
    rows = rows.sort_values("mu")
    mu, alpha = column(rows, "mu"), 1 - limits.cl
    is_cls = limits.settings["method"] == "cls"
    name = r"CL$_\mathrm{s}$" if is_cls else "$p$-value"
    lines = (
        ("observed", f"Observed {name}", "black", "-"),
        ("clsb", r"Observed CL$_\mathrm{s+b}$", COLOURS[0], "-."),
        ("clb", r"Observed CL$_\mathrm{b}$", COLOURS[1], ":"),
        ("expected", f"Expected {name}", "black", "--"),
    )
    for key, label, colour, dashes in lines if is_cls else (lines[0], lines[-1]):
        if (known := np.isfinite(values := column(rows, key))).any():
            ax.plot(mu[known], values[known], label=label, color=colour, ls=dashes)
    for band, style in band_styles(limits).items():
        low, high = (column(rows, f"expected_{side}{band}") for side in "mp")
        if (known := np.isfinite(low + high)).any():
            ax.fill_between(mu[known], low[known], high[known], **style)
    ax.axhline(alpha, label=f"1 − CL = {alpha:.6g}", color=THEORY_COLOURS[0], lw=1)

    ends = np.array([limits.values(curve)[point] for curve in CURVES])
    right = min(mu[-1], 1.3 * ends.max()) if np.isfinite(ends).all() and ends.max() > mu[0] else mu[-1]
    ax.set(xlabel=r"Signal strength $\mu$", ylabel="$p$-value", yscale="log", ylim=(alpha / 30, 1))
    ax.set_xlim(mu[0], right)
    end_at_one(ax)
