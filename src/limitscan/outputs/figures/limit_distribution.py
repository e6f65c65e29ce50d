"""The distribution of the limit without signal at one point."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from limitscan.outputs.figures.drawing.labels import band_styles, limit_label
from limitscan.outputs.figures.drawing.plot import Plot
from limitscan.outputs.figures.frames.per_point import point_plots, steps
from limitscan.outputs.findings import Findings
from limitscan.outputs.limits import CURVES, Limits
from limitscan.outputs.results import column


def plots(findings: Findings) -> Iterator[Plot]:
    caption = "The limits that experiments without signal would set"
    return point_plots(
        findings, findings.limits, "limit_distribution", caption, _draw, table="limit_distribution", calculator="toys"
    )


def _draw(limits: Limits, point: int, rows: pd.DataFrame, ax: Axes) -> None:
    rows = rows[np.isfinite(column(rows, "mu_high"))].sort_values("mu_low")
    x, y = steps(column(rows, "mu_low"), column(rows, "mu_high"), column(rows, "probability"))
    limit = {curve: limits.values(curve)[point] for curve in CURVES}
    top = 1.05 * y.max()
    for curve, label, dashes in (("observed", "Observed", "-"), ("expected", "Expected (median)", "--")):
        if np.isfinite(limit[curve]):
            ax.plot([limit[curve]] * 2, [0, top], label=label, color="black", ls=dashes, zorder=2.2)
    for band, style in band_styles(limits).items():
        within = np.clip(x, limit[f"expected_m{band}"], limit[f"expected_p{band}"])
        ax.fill_between(within, 0, y, lw=0, **style)
    ax.plot(x, y, label="Toys without signal", color="#555555", lw=1)
    xlabel = ("Upper end of the " if limits.is_interval else "") + limit_label(limits, in_mu=True)
    ax.set(xlabel=xlabel, ylabel="Probability per bin", ylim=(0, 1.05 * top))
    ax.set_xlim(0, 1.05 * max(x[-1], np.nan_to_num(limit["observed"], posinf=0)))
